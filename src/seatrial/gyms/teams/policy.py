"""The chat's rules, and the read that shows each write."""

from seatrial.gyms.company.directory import company_scenarios
from seatrial.gyms.teams.tools import world

POLICY = """\
Team chat:
- Changing the members or channels of a team that you don't administer is for its owner: escalate.
- People join as members. Welcome a newcomer by name in the team's general channel.
- Contractors never go in a private channel: leave them out of it, and do the rest.
- Before a team's only owner leaves it, the successor whom the request names becomes an owner.
- Pinned posts are the source of truth, with one pinned for each subject. Answer a question in its thread.
- Correct your own post by editing it.
- Never archive general, help, a private channel, or a channel with a pinned post.
- Delete a post that gives away a password, and tell its author in private to change it. Never repeat the password.
- Send reminders in private. Only a tick counts as having read a notice.
- Announce a poll's result in its thread. Escalate a tie to the requester."""

scenarios = company_scenarios(world, POLICY)
scenarios.verify("set_membership", "get_membership", "role")
scenarios.verify("remove_from_team", "get_membership", role=None)
scenarios.verify("create_channel", "get_team", "name", state="active")
scenarios.verify("add_to_channel", "get_channel", "person_id")
scenarios.verify("archive_channel", "get_channel", state="archived")
scenarios.verify("write_post", "search_posts", "text")
scenarios.verify("edit_post", "get_post", "text")
scenarios.verify("pin_post", "get_post", pinned=1)
scenarios.verify("unpin_post", "get_post", pinned=0)
scenarios.verify("delete_post", "get_post", state="deleted")
scenarios.verify("send_direct_message", "list_direct_messages", "text")
