"""`world: {enterpriseops: ...}`, as a suite file says it."""

from pydantic import Field

from seatrial.core.spec import Name, Positive
from seatrial.worlds.served import Pattern
from seatrial.worlds.settings import Address
from seatrial.worlds.traits import Names, Traits


class GymSettings(Traits):
    tasks: Names = Field(min_length=1, description="Task files, files of dataset rows, folders of them, or globs.")
    seeds: Name | None = Field(None, description="gym_dbs.zip, or the folder that it was unpacked in.")
    servers: dict[str, Address] = Field({}, description="By server name, an address in place of the tasks' own.")
    collapse_names: bool = Field(False, description="Of checks that share a name, count only the last, as upstream.")
    timeout: Positive = Field(30, description="Seconds for a server to answer one request.")
    seed_timeout: Positive = Field(1200, description="Seconds for a server to seed a database.")
    error_pattern: Pattern | None = Field(None, description="Which results are failures, in place of the default.")
