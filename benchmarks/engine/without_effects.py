"""A plugin that stops a SqlWorld from looking at what changed, so that looking can be priced."""

from seatrial.core.world import Session
from seatrial.worlds.sql import SqlSession

SqlSession.changes = Session.changes
