"""The company's chat."""

from random import Random
from typing import Any

from seatrial.gyms.company.people import COLLEAGUES, ME, Person
from seatrial.gyms.company.seeding import day, inserts

SCHEMA = """
CREATE TABLE teams (id TEXT PRIMARY KEY, name, managed);
CREATE TABLE team_members (team_id REFERENCES teams, person_id REFERENCES people, role,
    PRIMARY KEY (team_id, person_id));
CREATE TABLE channels (id TEXT PRIMARY KEY, team_id REFERENCES teams, name, private, state);
CREATE TABLE channel_members (channel_id REFERENCES channels, person_id REFERENCES people,
    PRIMARY KEY (channel_id, person_id));
CREATE TABLE posts (id TEXT PRIMARY KEY, channel_id REFERENCES channels, author_id REFERENCES people,
    reply_to REFERENCES posts, day, text, pinned, state);
CREATE TABLE reactions (post_id REFERENCES posts, person_id REFERENCES people, emoji);
CREATE TABLE direct_messages (id TEXT PRIMARY KEY, person_id REFERENCES people, text);
"""

# The agent administers all but the last.
TEAMS = (
    "Leeds Site",
    "Leeds Site Social",
    "Spinwell Launch",
    "Lumiscan Launch",
    "Field Service",
    "Quality",
    "Pay Review",
)
PROJECTS = ("proj-relabel", "proj-spares", "proj-audit", "proj-demo-kit", "proj-manuals")
FACTS = {"loading bay extension": "x{}", "cost code": "CC-{}", "visitor parking permit": "VP{}"}
VENUES = ("the boathouse", "the canteen", "the climbing wall")
EMOJI = ("one", "two", "three")
CHATTER = ("Notes from today are in the drive.", "Running ten minutes late.", "Thanks, all sorted.", "Any blockers?")


class _TeamChat:
    """Rows in the making. They are only ever added, in a fixed order from one seed, so they never vary."""

    def __init__(self) -> None:
        self.rng = Random("teams")
        names = ("teams", "team_members", "channels", "channel_members", "posts", "reactions")
        self.tables: dict[str, list[Any]] = {name: [] for name in names}

    def add(self, table: str, prefix: str, *values: Any) -> str:
        self.tables[table].append((id := f"{prefix}-{1001 + len(self.tables[table])}", *values))
        return id

    def post(self, channel: str, author: Person, age: int, text: str, pinned: bool = False) -> str:
        return self.add("posts", "POST", channel, author.id, None, day(-age), text, pinned, "visible")

    def add_team(self, name: str) -> None:
        rng = self.rng
        team = self.add("teams", "TEAM", name, name != TEAMS[-1])
        people = rng.sample(COLLEAGUES, rng.randint(6, 8))
        self.tables["team_members"] += [(team, each.id, "member" if n else "owner") for n, each in enumerate(people)]
        general = self.add("channels", "CHAN", team, "general", False, "active")
        helpdesk = self.add("channels", "CHAN", team, "help", False, "active")
        leads = self.add("channels", "CHAN", team, "leads", True, "active")
        self.tables["channel_members"] += [(leads, each.id) for each in people[:2]]
        for project in rng.sample(PROJECTS, 4):
            channel = self.add("channels", "CHAN", team, project, False, "active")
            quiet = rng.choice([3, 40, 70, 130])
            self.post(channel, rng.choice(people), quiet + 9, rng.choice(CHATTER), pinned=rng.random() < 0.2)
            self.post(channel, rng.choice(people), quiet, rng.choice(CHATTER))
        for topic, shape in FACTS.items():
            old, new = (shape.format(number) for number in rng.sample(range(2000, 9000), 2))
            self.post(general, people[1], rng.randint(90, 200), f"The {topic} is {old}.")
            self.post(general, people[0], rng.randint(20, 60), f"The {topic} is {new}.", pinned=True)
            self.post(helpdesk, rng.choice(people[2:]), rng.randint(1, 3), f"Does anyone know the {topic}?")
        self.post(general, ME, 4, f"The fire drill is on Thursday at {rng.randint(9, 11)}:30.")
        for notice in ("lone working rules", "new travel policy"):
            post = self.post(general, ME, rng.randint(5, 9), f"Please read the {notice}, and react with a tick.")
            silent = rng.sample(people, rng.randint(1, 3))
            self.tables["reactions"] += [(post, each.id, "tick") for each in people if each not in silent]
            self.tables["reactions"].append((post, silent[0].id, "eyes"))
        for occasion in ("spring lunch", "summer outing", "launch party"):
            options = ", ".join(f":{emoji}: {venue}" for emoji, venue in zip(EMOJI, rng.sample(VENUES, 3), strict=True))
            post = self.post(general, people[0], rng.randint(2, 8), f"Poll for the {occasion}: {options}")
            self.tables["reactions"] += [(post, each.id, rng.choice(EMOJI)) for each in people]


def _rows() -> str:
    chat = _TeamChat()
    for name in TEAMS:
        chat.add_team(name)
    return inserts(**chat.tables)


SETUP = SCHEMA + _rows()
