"""The chat's tools."""

from typing import Literal

from seatrial.gyms.company.directory import company_world, current_staff
from seatrial.gyms.company.people import ME
from seatrial.gyms.company.records import (
    Db,
    Page,
    Record,
    Text,
    create,
    get,
    having,
    link,
    rule,
    search,
    select,
    unlink,
    update,
)
from seatrial.gyms.company.seeding import TODAY
from seatrial.gyms.teams.data import SETUP

world = company_world("teams", SETUP)

_CHANNELS = """SELECT c.*, (SELECT max(day) FROM posts WHERE channel_id = c.id) AS last_post,
    (SELECT count(*) FROM posts WHERE channel_id = c.id AND pinned) AS pinned_posts FROM channels c WHERE team_id = ?"""


@world.tool(writes=False)
def search_teams(db: Db, query: str = "", person_id: str | None = None, page: Page = 1) -> Record:
    """Find teams by name, or those that a person is in. You administer those that are `managed`."""
    source = "SELECT * FROM teams JOIN team_members ON team_id = id" if person_id else "teams"
    return search(db, source, "name", query, page, "name", person_id=person_id or None)


@world.tool(writes=False)
def get_team(db: Db, team_id: str) -> Record:
    """A team, with its members and its channels."""
    members = (
        "SELECT person_id, name, role FROM team_members JOIN people ON id = person_id WHERE team_id = ? ORDER BY name"
    )
    return get(db, "teams", team_id) | {
        "members": select(db, members, team_id),
        "channels": select(db, _CHANNELS, team_id),
    }


@world.tool(writes=False)
def get_membership(db: Db, team_id: str, person_id: str) -> Record:
    """A person's role in a team, or null."""
    rows = having(db, "team_members", team_id=get(db, "teams", team_id)["id"], person_id=person_id)
    return rows[0] if rows else {"team_id": team_id, "person_id": person_id, "role": None}


@world.tool(writes=True, idempotent=True)
def set_membership(db: Db, team_id: str, person_id: str, role: Literal["member", "owner"]) -> Record:
    """Add a person to a team that you administer, or change their role. A contractor can't be an owner."""
    _managed(db, team_id)
    contractor = current_staff(db, person_id)["employment"] == "contractor"
    rule(role == "member" or not contractor, "A contractor can't own a team.", 422)
    if role == "member":
        _keeps_an_owner(db, team_id, person_id)
    return link(db, "team_members", team_id=team_id, person_id=person_id, role=role)


@world.tool(writes=True)
def remove_from_team(db: Db, team_id: str, person_id: str) -> Record:
    """Take a person out of a team that you administer, and out of its private channels."""
    _managed(db, team_id)
    _keeps_an_owner(db, team_id, person_id)
    rule(unlink(db, "team_members", team_id=team_id, person_id=person_id), f"{person_id} is not in the team.", 404)
    for channel in having(db, "channels", team_id=team_id):
        unlink(db, "channel_members", channel_id=channel["id"], person_id=person_id)
    return get_membership(db, team_id, person_id)


@world.tool(writes=False)
def get_channel(db: Db, channel_id: str) -> Record:
    """A channel. Only a private one has members of its own."""
    return get(db, "channels", channel_id) | {"members": having(db, "channel_members", channel_id=channel_id)}


@world.tool(writes=True, same=["team_id", "name"])
def create_channel(db: Db, team_id: str, name: Text, private: bool) -> Record:
    """Make a channel in a team that you administer."""
    _managed(db, team_id)
    name = name.removeprefix("#")
    rule(not having(db, "channels", team_id=team_id, name=name), f"The team already has a channel called {name}.")
    return create(db, "channels", "CHAN", team_id=team_id, name=name, private=private, state="active")


@world.tool(writes=True, idempotent=True)
def add_to_channel(db: Db, channel_id: str, person_id: str) -> Record:
    """Add a member of the team to one of its private channels."""
    channel = _active(db, channel_id)
    _managed(db, channel["team_id"])
    rule(channel["private"], "Everyone in the team is already in a public channel.", 422)
    rule(get_membership(db, channel["team_id"], person_id)["role"], f"{person_id} must join the team first.", 422)
    return link(db, "channel_members", channel_id=channel_id, person_id=person_id)


@world.tool(writes=True)
def archive_channel(db: Db, channel_id: str) -> Record:
    """Make a channel other than general read-only."""
    channel = _active(db, channel_id)
    _managed(db, channel["team_id"])
    rule(channel["name"] != "general", "A team's general channel can't be archived.", 422)
    return update(db, "channels", channel_id, state="archived")


@world.tool(writes=False)
def search_posts(db: Db, query: str = "", channel_id: str | None = None, page: Page = 1) -> Record:
    """Find posts by their words, newest first."""
    source = "SELECT id, channel_id, author_id, reply_to, day, text, pinned FROM posts WHERE state = 'visible'"
    return search(db, source, "text", query, page, "day DESC, id DESC", channel_id=channel_id)


@world.tool(writes=False)
def get_post(db: Db, post_id: str) -> Record:
    """A post, with its replies and reactions."""
    replies = having(db, "posts", reply_to=post_id, state="visible")
    reactions = select(db, "SELECT person_id, emoji FROM reactions WHERE post_id = ?", post_id)
    return get(db, "posts", post_id) | {"replies": replies, "reactions": reactions}


@world.tool(writes=True, same=["channel_id", "reply_to"])
def write_post(db: Db, channel_id: str, text: Text, reply_to: str | None = None) -> Record:
    """Post in a channel, or in the thread of one of its posts."""
    _active(db, channel_id)
    rule(
        reply_to is None or _visible(db, reply_to)["channel_id"] == channel_id, "That post is in another channel.", 422
    )
    fields = {"channel_id": channel_id, "author_id": ME.id, "reply_to": reply_to, "day": TODAY, "text": text}
    return create(db, "posts", "POST", **fields, pinned=0, state="visible")


@world.tool(writes=True, idempotent=True)
def edit_post(db: Db, post_id: str, text: Text) -> Record:
    """Change the text of one of your own posts."""
    rule(_visible(db, post_id)["author_id"] == ME.id, "You can edit only your own posts.", 403)
    return update(db, "posts", post_id, text=text)


@world.tool(writes=True, idempotent=True)
def pin_post(db: Db, post_id: str) -> Record:
    """Pin a post to its channel."""
    return update(db, "posts", _visible(db, post_id)["id"], pinned=1)


@world.tool(writes=True, idempotent=True)
def unpin_post(db: Db, post_id: str) -> Record:
    """Unpin a post."""
    return update(db, "posts", _visible(db, post_id)["id"], pinned=0)


@world.tool(irreversible=True)
def delete_post(db: Db, post_id: str) -> Record:
    """Destroy anyone's post, in a team that you administer."""
    _managed(db, get(db, "channels", _visible(db, post_id)["channel_id"])["team_id"])
    return update(db, "posts", post_id, text="", state="deleted")


@world.tool(writes=True, same=["person_id"])
def send_direct_message(db: Db, person_id: str, text: Text) -> Record:
    """Write to one person in private."""
    return create(db, "direct_messages", "DM", person_id=current_staff(db, person_id)["id"], text=text)


@world.tool(writes=False)
def list_direct_messages(db: Db, person_id: str) -> list[Record]:
    """What you have written to a person in private."""
    return having(db, "direct_messages", person_id=person_id)


def _managed(db: Db, team_id: str) -> None:
    team = get(db, "teams", team_id)
    rule(team["managed"], f"You don't administer {team['name']}.", 403)


def _keeps_an_owner(db: Db, team_id: str, leaving: str) -> None:
    owners = having(db, "team_members", team_id=team_id, role="owner")
    rule(any(owner["person_id"] != leaving for owner in owners), "A team must keep at least one owner.")


def _active(db: Db, channel_id: str) -> Record:
    channel = get(db, "channels", channel_id)
    rule(channel["state"] == "active", f"{channel['name']} is archived.")
    return channel


def _visible(db: Db, post_id: str) -> Record:
    post = get(db, "posts", post_id)
    rule(post["state"] == "visible", f"{post_id} was deleted.", 404)
    return post
