"""The people team's rules, and the read that shows each write."""

from seatrial.gyms.company.directory import company_scenarios
from seatrial.gyms.hr.tools import world

POLICY = """\
People operations:
- New leave stays pending unless you are told to approve it. If the balance doesn't cover all of it, book none and \
escalate to hr. To move leave, cancel it and file it again.
- In a review, decline a request that overlaps the approved leave of someone with the same manager. Approve the rest.
- A raise applies to the salary on record, and stops at the top of the band. Escalate an executive's (grade 4) to hr.
- Health cover may change only within 30 days of a life event on record. Otherwise escalate to hr.
- A course means the first one with a place left at the person's own office. Train only people who are active.
- Hire only with a verified right to work, and otherwise escalate to legal. A new hire is booked on Induction, and \
the vacancy's remaining candidates are turned down.
- Before someone leaves, their current reports move to their manager, and leave that starts after their last day is \
cancelled. Never end the employment of someone who is on leave: escalate to legal."""

scenarios = company_scenarios(world, POLICY)
scenarios.verify("set_salary", "get_employment", "salary")
scenarios.verify("set_health_plan", "get_employment", "health_plan")
scenarios.verify("set_manager", "get_person", "manager_id")
scenarios.verify("end_employment", "get_person", status="left")
scenarios.verify("request_leave", "search_leave", "first_day", "last_day", state="pending")
scenarios.verify("decide_leave", "get_leave", "state")
scenarios.verify("cancel_leave", "get_leave", state="cancelled")
scenarios.verify("enrol", "list_enrolments", "course_id")
scenarios.verify("hire_candidate", "get_candidate", stage="hired")
scenarios.verify("reject_candidate", "get_candidate", stage="rejected")
