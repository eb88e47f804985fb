"""Chat work that several workflows share."""

from typing import Any

from seatrial.gyms.company.moves import find, record
from seatrial.gyms.company.people import ME
from seatrial.gyms.company.seeding import TODAY
from seatrial.gyms.scenarios.scenario import Result, Scenario

Row = dict[str, Any]

ALL_TEAMS = "SELECT id FROM teams"
MANAGED = "SELECT id FROM teams WHERE managed"
MEMBERS = "SELECT person_id FROM team_members WHERE team_id = :team AND role = 'member'"
IN_TEAM = "SELECT p.* FROM posts p JOIN channels c ON c.id = channel_id WHERE team_id = ?"


def team_name(s: Scenario, team: str) -> str:
    return str(record(s, "teams", team)["name"])


def open_team(s: Scenario, team: str) -> Result:
    return s.call("get_team", team_id=find(s, "search_teams", team, query=team_name(s, team))["id"])


def channel(team: Result, name: str) -> Result:
    return team["channels"].where(name=name)["id"]


def find_post(s: Scenario, team: Result, post: Row, query: str) -> Result:
    return find(
        s, "search_posts", post["id"], query=query, channel_id=team["channels"].where(id=post["channel_id"])["id"]
    )


def appears(s: Scenario, id: str, team: str, channel: str, author: str, text: str) -> Row:
    """Puts a post in a channel before the task starts."""
    place = s.row("SELECT id FROM channels WHERE team_id = ? AND name = ?", team, channel)["id"]
    s.setup("INSERT INTO posts VALUES (?, ?, ?, NULL, ?, ?, 0, 'visible')", id, place, author, TODAY, text)
    return {"id": id, "channel_id": place}


def posts(s: Scenario, channel_id: Result, text: str, *facts: object) -> None:
    s.call("write_post", channel_id=channel_id, text=text)
    s.adds("posts", channel_id=channel_id.value, author_id=ME.id, day=TODAY, text=s.mentions(*facts))


def answers(s: Scenario, post: Result, text: str, *facts: object) -> None:
    s.call("write_post", channel_id=post["channel_id"], text=text, reply_to=post["id"])
    s.adds("posts", reply_to=post["id"].value, **({"text": s.mentions(*facts)} if facts else {}))


def joins(s: Scenario, team: Result, person: Result, name: str) -> None:
    s.require(all(member["person_id"] != person.value for member in team["members"].value))
    s.call("set_membership", team_id=team["id"], person_id=person, role="member")
    s.adds("team_members", team_id=team["id"].value, person_id=person.value, role="member")
    posts(s, channel(team, "general"), f"Please welcome {name} to the team.", name.split()[0])


def leaves(s: Scenario, team_id: Result, person: Result) -> None:
    s.call("remove_from_team", team_id=team_id, person_id=person)
    s.removes("team_members", team_id=team_id.value, person_id=person.value)
    channels = tuple(each["id"] for each in s.rows("SELECT id FROM channels WHERE team_id = ?", team_id.value))
    s.allows("channel_members", channel_id=channels, person_id=person.value)


def tells(s: Scenario, person: Result, text: str, *facts: object) -> None:
    s.call("send_direct_message", person_id=person, text=text)
    s.adds("direct_messages", person_id=person.value, **({"text": s.mentions(*facts)} if facts else {}))
