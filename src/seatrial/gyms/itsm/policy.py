"""The service desk's rules, and the read that shows each write."""

from seatrial.gyms.company.directory import company_scenarios
from seatrial.gyms.itsm.tools import world

POLICY = """\
IT service desk:
- A service means its production instance, unless staging is named.
- Impact is low for one person, medium for a team, high for an office. Urgency is high if work has stopped, else low.
- A new incident goes to whoever is on call in its service's group. If the caller already has it open, only add a note.
- A fault that returns within 7 days of being resolved reopens its incident. After that it is a new incident.
- A major incident has high impact and urgency, and goes to the group's lead.
- Resolve with the published article for the fault, which supersedes any other. Of duplicates, the lowest number stays.
- Use a fault's open problem if it has one. Escalate work on a restricted incident to security.
- A change takes the first window it can, from the date asked for. Escalate an unapproved one to the change board.
- A replacement laptop is the same model, from stock at the holder's office.
- Never wipe a device under legal hold: leave all of that person's devices alone, and escalate to legal."""

scenarios = company_scenarios(world, POLICY)
scenarios.verify("create_incident", "search_incidents", "title", state="new")
scenarios.verify("set_severity", "get_incident", "impact", "urgency")
scenarios.verify("assign_incident", "get_incident", "assignee_id")
scenarios.verify("add_work_note", "get_incident", "text")
scenarios.verify("resolve_incident", "get_incident", state="resolved")
scenarios.verify("reopen_incident", "get_incident", state="in_progress")
scenarios.verify("create_problem", "search_problems", "title", state="open")
scenarios.verify("link_problem", "get_incident", "problem_id")
scenarios.verify("schedule_change", "get_change", "window_id")
scenarios.verify("return_asset", "get_asset", state="returned")
scenarios.verify("issue_asset", "get_asset", "holder_id")
scenarios.verify("wipe_asset", "get_asset", state="wiped")
