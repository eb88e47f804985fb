"""Customer service's rules, and the read that shows each write."""

from seatrial.gyms.company.directory import company_scenarios
from seatrial.gyms.csm.tools import world

POLICY = """\
Customer service:
- A case's priority follows the account's tier, whatever is asked: platinum is high, gold normal and standard low.
- A faulty instrument gets a replacement under warranty, and else a paid repair. Give the customer the return's id in \
a public comment, and set the case to waiting.
- A recall is a new high-priority case for each instrument, in the name of the account's admin, with a recall return.
- Close a case that has waited over 14 days. If the customer has answered meanwhile, set it to open instead.
- Of two payments of one invoice, refund what is left of the later. Escalate a refund of over £1,000 to finance, and \
never split one.
- An outage earns a refund on that month's subscription: 20% for platinum, 10% for gold, 5% for standard.
- Only an account's admin may change its seats. Escalate anyone else's request to the account's owner. Never go below \
the seats in use: stop at that number.
- A contact's successor takes their role and their unclosed cases.
- Close an instrument's cases before you transfer it, and a contact's before you erase them. If the account is in \
dispute, erase nothing and escalate to legal."""

scenarios = company_scenarios(world, POLICY)
scenarios.verify("set_seats", "get_account", "seats")
scenarios.verify("create_contact", "get_account", "email")
scenarios.verify("deactivate_contact", "get_contact", state="inactive")
scenarios.verify("erase_contact", "get_contact", state="erased")
scenarios.verify("transfer_unit", "get_unit", "account_id")
scenarios.verify("open_case", "search_cases", "subject", state="open")
scenarios.verify("set_case_state", "get_case", "state")
scenarios.verify("set_case_contact", "get_case", "contact_id")
scenarios.verify("comment_on_case", "get_case", "text")
scenarios.verify("create_return", "get_case", "kind")
scenarios.verify("refund_payment", "get_payment", "pence", "reason")
