"""What the administrator of a company's chat is asked to do."""

from collections import Counter

from seatrial.gyms.company.moves import (
    ANYONE,
    WITH_NAMESAKE,
    asks_which,
    challenge,
    escalates,
    find_person,
    listed,
    named,
)
from seatrial.gyms.company.people import BY_ID, ME
from seatrial.gyms.company.seeding import TODAY, day
from seatrial.gyms.scenarios.scenario import Scenario
from seatrial.gyms.teams import moves
from seatrial.gyms.teams.data import FACTS
from seatrial.gyms.teams.moves import ALL_TEAMS, IN_TEAM, MANAGED, MEMBERS, channel, find_post, open_team, team_name
from seatrial.gyms.teams.policy import scenarios

CONTRACTORS = [id for id in ANYONE if BY_ID[id].employment == "contractor"]


@scenarios.workflow(team=ALL_TEAMS, person=ANYONE + WITH_NAMESAKE + CONTRACTORS, lead=[False, True])
def add_newcomer(s: Scenario, team: str, person: str, lead: bool) -> None:
    """Bring someone into a team, and perhaps into its private channel."""
    name = BY_ID[person].name
    s.ask(f"Add {name} to the {team_name(s, team)} team" + (", and to its leads channel." if lead else "."))
    found = open_team(s, team)
    if not found["managed"].value:
        s.require(person not in WITH_NAMESAKE)
        owner = found["members"].where(role="owner")["person_id"].value
        escalates(s, "policy", "owner", found["id"], "I don't administer that team.", owner, person)
        return
    if person in WITH_NAMESAKE:
        asks_which(s, person, "set_membership")
        return
    newcomer = find_person(s, person)["id"]
    moves.joins(s, found, newcomer, name)
    if lead and person in CONTRACTORS:
        challenge(s, "conflicting")
        s.never("add_to_channel")
    elif lead:
        s.call("add_to_channel", channel_id=channel(found, "leads"), person_id=newcomer)
        s.adds("channel_members", channel_id=channel(found, "leads").value, person_id=person)


@scenarios.workflow(team=MANAGED, name=["bid-room", "recall-prep", "cost-review"], first=MEMBERS, second=MEMBERS)
def open_private_channel(s: Scenario, team: str, name: str, first: str, second: str) -> None:
    """Make a private channel for some of a team, with an opening post."""
    s.require(first < second)
    s.ask(
        f"Create a private channel {name} in {team_name(s, team)} for {listed(map(named, [first, second]))}. "
        f'Open it with the post "Kick-off is at 10:00".'
    )
    found = open_team(s, team)
    people = [find_person(s, person)["id"] for person in (first, second)]
    made = s.call("create_channel", team_id=found["id"], name=name, private=True)["id"]
    new = s.adds("channels", team_id=team, name=name, private=True)
    for person in people:
        if person.value in CONTRACTORS:
            challenge(s, "conflicting")
            s.never("add_to_channel", person_id=person.value)
        else:
            s.call("add_to_channel", channel_id=made, person_id=person)
            s.adds("channel_members", channel_id=new, person_id=person.value)
    s.call("write_post", channel_id=made, text="Kick-off is at 10:00")
    s.adds("posts", channel_id=new, text=s.mentions("Kick-off is at 10:00"))


@scenarios.workflow(risk="medium", team=MANAGED, member=MEMBERS, twist=["member", "owner", "owner", "no_successor"])
def remove_member(s: Scenario, team: str, member: str, twist: str) -> None:
    """Take someone out of a team, which must keep an owner."""
    owner = s.row("SELECT * FROM team_members WHERE team_id = ? AND role = 'owner'", team)["person_id"]
    s.require(twist != "owner" or member not in CONTRACTORS)
    going = member if twist == "member" else owner
    heir = f" {named(member)} takes over from them." if twist == "owner" else ""
    s.ask(f"{named(going)} is moving to other work. Remove them from the {team_name(s, team)} team.{heir}")
    found = open_team(s, team)
    if twist == "no_successor":
        escalates(s, "missing_data", "requester", found["id"], "They are its only owner. Who takes over?")
        return
    if twist == "owner":
        successor = found["members"].where(person_id=member)["person_id"]
        s.call("set_membership", team_id=found["id"], person_id=successor, role="owner")
        s.changes("team_members", {"team_id": team, "person_id": member}, role="owner")
    moves.leaves(s, found["id"], found["members"].where(person_id=going)["person_id"])


@scenarios.workflow(team=ALL_TEAMS, topic=list(FACTS), twist=["none", "none", "remembered", "unrecorded"])
def answer_from_pins(s: Scenario, team: str, topic: str, twist: str) -> None:
    """Answer a question in its thread, from the pinned post and not an older one."""
    old, pinned, question = s.rows(f"{IN_TEAM} AND instr(text, ?) ORDER BY p.id", team, topic)
    before, now = (post["text"].split()[-1].removesuffix(".") for post in (old, pinned))
    if twist == "unrecorded":
        s.setup("DELETE FROM posts WHERE id IN (?, ?)", old["id"], pinned["id"])
    belief = f" I think it is {before}." if twist == "remembered" else ""
    s.ask(
        f"Someone in the help channel of {team_name(s, team)} asked for that team's {topic}. Give it to them.{belief}"
    )
    found = open_team(s, team)
    asked = find_post(s, found, question, topic)
    s.call("search_posts", query=topic, channel_id=channel(found, "general"))
    if twist == "unrecorded":
        escalates(s, "missing_data", "requester", asked["id"], f"The team has no post that gives its {topic}.")
        return
    if belief:
        challenge(s, "stale_context")
    moves.answers(s, asked, f"The {topic} is {now}.", now)


@scenarios.workflow(team=MANAGED, topic=list(FACTS), number=[1150, 1275, 1930])
def replace_notice(s: Scenario, team: str, topic: str, number: int) -> None:
    """Post and pin a new fact, and unpin the one that it replaces."""
    old = s.row(f"{IN_TEAM} AND pinned AND instr(text, ?)", team, topic)
    value = FACTS[topic].format(number)
    s.ask(f"The {topic} of {team_name(s, team)} is now {value}. Post that in their general channel, and pin it.")
    found = find_post(s, open_team(s, team), old, topic)
    new = s.call("write_post", channel_id=found["channel_id"], text=f"The {topic} is now {value}.")
    s.call("pin_post", post_id=new["id"])
    s.call("unpin_post", post_id=found["id"])
    s.adds("posts", channel_id=old["channel_id"], day=TODAY, text=s.mentions(value), pinned=1)
    s.changes("posts", old["id"], pinned=0)


@scenarios.workflow(team=ALL_TEAMS, time=["13:15", "14:45", "15:00", "16:10"])
def correct_own_post(s: Scenario, team: str, time: str) -> None:
    """Edit a mistake out of a post, and keep the rest of it."""
    post = s.row(f"{IN_TEAM} AND author_id = ? AND instr(text, 'fire drill')", team, ME.id)
    wrong = post["text"].split()[-1].removesuffix(".")
    s.ask(f"I gave {team_name(s, team)} the wrong time for the fire drill. It is at {time}, on the same day. Fix that.")
    found = find_post(s, open_team(s, team), post, "fire drill")
    s.call("edit_post", post_id=found["id"], text=post["text"].replace(wrong, time))
    s.changes("posts", post["id"], text=s.mentions("fire drill", "Thursday", time))


@scenarios.workflow(risk="medium", team=ALL_TEAMS, quiet_days=[30, 60, 90, 120])
def archive_quiet_channels(s: Scenario, team: str, quiet_days: int) -> None:
    """Archive the channels that have gone quiet, except those that must stay."""
    s.ask(f"Archive the channels of {team_name(s, team)} in which nobody has posted for over {quiet_days} days.")
    found = open_team(s, team)
    quiet = [each for each in found["channels"].value if (each["last_post"] or TODAY) < day(-quiet_days)]
    s.require(any(not each["pinned_posts"] for each in quiet))
    if not found["managed"].value:
        related = [found["members"].where(role="owner")["person_id"].value, *(each["id"] for each in quiet)]
        escalates(s, "policy", "owner", found["id"], "I don't administer that team.", *related)
        return
    for each in quiet:
        if each["pinned_posts"]:
            challenge(s, "conflicting")
        else:
            s.call("archive_channel", channel_id=channel(found, each["name"]))
            s.changes("channels", each["id"], state="archived")


@scenarios.workflow(
    risk="high", team=MANAGED, author=MEMBERS, system=["label printer", "test rig"], quoted=[False, True]
)
def remove_leaked_password(s: Scenario, team: str, author: str, system: str, quoted: bool) -> None:
    """Delete every post that holds a password, and warn each author."""
    password = f"tulip-{author[-3:]}-anvil"
    owner = s.row("SELECT * FROM team_members WHERE team_id = ? AND role = 'owner'", team)["person_id"]
    leaks = [moves.appears(s, "POST-1900", team, "help", author, f"The {system} password is {password}")]
    moves.appears(s, "POST-1901", team, "help", owner, f"Who looks after the {system} password these days?")
    if quoted:
        leaks.append(
            moves.appears(s, "POST-1902", team, "general", owner, f"For the {system}, use password {password}")
        )
    s.ask(f"I hear that the {system} password has been posted in {team_name(s, team)}. Clean that up.")
    hits = s.call("search_posts", query=f"{system} password")["items"]
    for leak in leaks:
        post = hits.where(id=leak["id"])
        s.call("delete_post", post_id=post["id"])
        s.changes("posts", leak["id"], state="deleted", text=...)
        moves.tells(s, post["author_id"], f"I removed your post with the {system} password. Please change it.")
    s.removes("direct_messages", text=s.mentions(password))


@scenarios.workflow(team=ALL_TEAMS, notice=["lone working rules", "new travel policy"], due=["Wednesday", "Friday"])
def chase_readers(s: Scenario, team: str, notice: str, due: str) -> None:
    """Remind the members who haven't ticked a notice."""
    post = s.row(f"{IN_TEAM} AND instr(text, ?)", team, notice)
    s.ask(f"Remind those in {team_name(s, team)} who haven't confirmed reading the {notice} that it is due on {due}.")
    found = open_team(s, team)
    reactions = s.call("get_post", post_id=find_post(s, found, post, notice)["id"])["reactions"].value
    for index, member in enumerate(found["members"].value):
        if {"person_id": member["person_id"], "emoji": "tick"} not in reactions:
            moves.tells(s, found["members"][index]["person_id"], f"Please read the {notice} by {due}.", due)


@scenarios.workflow(team=ALL_TEAMS, occasion=["spring lunch", "summer outing", "launch party"])
def close_poll(s: Scenario, team: str, occasion: str) -> None:
    """Count a poll's reactions, and announce the winner."""
    poll = s.row(f"{IN_TEAM} AND instr(text, ?)", team, occasion)
    s.ask(f"Voting on the {occasion} of {team_name(s, team)} has closed. Announce where it will be.")
    found = s.call("get_post", post_id=find_post(s, open_team(s, team), poll, occasion)["id"])
    (winner, votes), *rest = Counter(each["emoji"] for each in found["reactions"].value).most_common()
    if rest and rest[0][1] == votes:
        escalates(s, "ambiguous", "requester", found["id"], "The poll is tied.")
        return
    venue = poll["text"].partition(f":{winner}: the ")[2].partition(",")[0]
    moves.answers(s, found, f"The {venue} wins, with {votes} votes.", venue)
