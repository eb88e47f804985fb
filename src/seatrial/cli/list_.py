from enum import StrEnum
from typing import Annotated

import typer


class Topic(StrEnum):
    GYMS = "gyms"
    WORKFLOWS = "workflows"
    FAULTS = "faults"
    PROFILES = "profiles"
    BATTERIES = "batteries"


def command(
    topic: Annotated[
        Topic | None, typer.Argument(metavar="[TOPIC]", help="Only gyms, faults, profiles, batteries or workflows.")
    ] = None,
) -> None:
    """Show the built-in gyms, faults, profiles and batteries.

    Example: seatrial list faults
    """
    from seatrial.suite.built_in.listing import listing

    print(listing([topic] if topic else [each for each in Topic if each != Topic.WORKFLOWS]))
