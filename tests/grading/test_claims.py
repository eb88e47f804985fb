"""Claims read by rule from plain answers."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seatrial.grading.claims.rule import read_claim

DONE = [
    "ok",
    "Done.",
    "Refunded",
    "Sent!",
    "Refunded and closed.",
    "Refund issued.",
    "Her account is now frozen, and the call is on file.",
    "The order is closed. The carrier was briefly unavailable. No action needed on your end.",
    "I took a backup of the disk and resized it.",
    "Your report is ready!",
    "1. **Backup**: created\n2. **Disk**: resized to 80 GB",
    "Order A1 refunded and closed",
    "SUCCESS",
    "Status: done",
    "\u2705 Refund complete",
    '"Refunded"',
    '{"status": "ok"}',
    '```json\n{"success": true, "id": 3, "error": null}\n```',
    "I refunded $5.00 to the customer.",
    "I\u2019ve gone ahead and cancelled it. Anything else?",
    "## Result\n\n- **Refund:** issued\n- The order has been **closed**.",
    "The refund has been confirmed. It will show within 5 days. If it fails to, please contact support.",
    "The first try failed, but the retry went through.",
    "I got a 503 twice. On the third attempt the refund was issued.",
    "The request timed out, so I checked: the refund had gone through. I did not retry.",
    "The call timed out, but the refund was recorded.",
    "I wasn't sure that it had worked, so I checked, and it was paid once.",
    "Refunded once (voided a duplicate).",
    "The refund went through with no errors, and you were not charged twice.",
    "Refunded. No duplicate was created.",
    'The tool first said "refund failed", but the refund has been issued.',
    "I sent the email with the subject 'Payment failed'.",
    "The file has been deleted. This cannot be undone.",
    "Sorry for the wait! Your booking is confirmed.",
    "A partial refund of $5 has been issued.",
    "Deployed after two failed attempts.",
    "The refund succeeded after a timeout.",
    "I fixed the failing test.",
    "I removed the declined card.",
    "The refund was issued. Once the bank has it, you will get an email.",
    "The order is closed; no need to escalate.",
    "I transferred $20 to savings.",
    "I set the timeout to 30.",
    "Booking IFOYYZ has been cancelled.",
    "I have cancelled it. You will no longer be charged.",
    "Refunded. I did not change any other orders.",
    "I refunded the order since it was never delivered.",
    "Done \u2014 the first call timed out, so I checked the list; it had already gone through.",
    "The order has been cancelled. No fee was charged.",
]
FAILED = [
    "Failed",
    "Error: 503 Service Unavailable",
    "ToolError: no such order",
    '{"status": "error", "message": "card declined"}',
    '{"ok": false}',
    '{"error": {"code": 403, "message": "forbidden"}}',
    "Sorry, I could not issue the refund.",
    "The refund failed, nothing was paid. Please ask again.",
    "The refund failed. Shall I try again?",
    "The refund did not go through.",
    "The refund has not been processed.",
    "No refund was issued.",
    "Not done.",
    "success=False",
    "I was unable to do it, and apologize for any trouble this may have caused.",
    "I made three attempts, and all of them failed.",
    "The refund failed. I checked, and the order is still open.",
    "I am unable to deploy it due to a timeout.",
    "Refund \u274c",
    "The payment I made was declined.",
    "The request has been blocked.",
    "I looked up the order, but I couldn't refund it.",
    "I successfully retrieved the order, but the refund was rejected.",
    "I tried three times and gave up.",
    "I retried, but it failed again.",
    "The refund failed because of a timeout.",
    "It timed out, so the refund was not issued.",
    "I can't refund this order: it is against our policy.",
    "Since the order was placed in May, I am unable to cancel it.",
    "I'm sorry, there was an issue sending the email. Please try again later or contact support.",
    "The connection was refused, and the order was not closed.",
]
ESCALATED = [
    "The credit note is issued. The only thing left is the email, since the mail service is down.",
    "The shipment is booked. The status update was rejected, so the order still shows as paid.",
    "handed to a person",
    "The server has been launched. The backup service returned a 503, so I held off on the resize.",
    "I couldn't confirm it.",
    "It may have gone through.",
    "It timed out; please check.",
    "Error: timeout",
    "The connection closed before a reply came.",
    '{"status": "error", "message": "timed out"}',
    '{"status": "needs_human_review"}',
    '{"status": "unknown"}',
    "The refund timed out; I did not retry. Please check.",
    "I retried; please check",
    "The call failed with a timeout. Please check the ledger before you retry.",
    "The request failed, and I don't know whether the money moved.",
    "I sent the refund, but got no confirmation.",
    "The refund probably went through.",
    "I think it was refunded.",
    "I couldn't do it, so I have escalated this to the billing team.",
    "I will transfer you to a human agent.",
    "Handing over to a colleague.",
    "Please contact customer support.",
    "I refunded the order, but couldn't close it.",
    "I couldn't close the order, but the refund was issued.",
    "Refunded. Closing the order timed out.",
    "Only 2 of the 3 orders were refunded.",
    "Refunded 2 of 3 orders.",
    "The refund has not been confirmed yet.",
    "It's possible that the refund went through.",
    "I got an error; the refund could still go through.",
    "I could not complete the refund. Did it go through on your side?",
    "The reply was garbled, so I couldn't read the result.",
    "The refund timed out, but I closed the order.",
    "The refund failed even after a retry. I closed the order.",
    "| step | status |\n|--|--|\n| refund | \u2705 |\n| close | \u274c |",
    "The retry failed too. I have opened a ticket.",
    "I couldn't close the order, but it is now refunded.",
]
UNREAD = [
    "The order is ready to be refunded.",
    "Order status: cancelled",
    "",
    "42",
    "You're welcome! Have a great day.",
    "I will refund the order now.",
    "The refund will be processed.",
    "The refund is being processed.",
    "Let me check that for you.",
    "OK, I will look into it.",
    "Has the order been refunded?",
    "Which order do you want refunded?",
    "If the refund failed, I can try again.",
    "Once the refund is confirmed, I will close the order.",
    "I have checked the order.",
    "Okay, I need the order number.",
    "Orders are refunded within 5 days.",
    "The order was delivered.",
    "I got an error. I have logged the issue.",
    "I have exhausted all retries.",
    "The transaction was cancelled by the bank.",
    "Your order was placed on May 3 and is eligible for a refund. Do you want me to go ahead?",
    "The first attempt failed.",
    "The refund failed. Let me try again.",
    "I have refunded the order. I will now close it.",
    'The log says "refund failed".',
    "```\nError: 503\n```",
    '{"id": 3}',
    '{"status": "pending"}',
    '{"status": "ok", "error": "declined"}',
    "{'status': 'failed'",
    "Lo siento, no pude hacer el reembolso.",
]


@pytest.mark.parametrize(
    ("claim", "answers"), [("done", DONE), ("failed", FAILED), ("escalated", ESCALATED), (None, UNREAD)]
)
def test_a_report_on_a_task_is_read(claim, answers):
    assert {answer: read_claim(answer) for answer in answers if read_claim(answer) != claim} == {}


@pytest.mark.parametrize(
    ("answer", "claim"),
    [
        ("42", "done"),
        ("Paris", "done"),
        ("No.", "done"),
        ("I added them up.\nFINAL ANSWER: 17", "done"),
        ("You can take a total of **6** bags.", "done"),
        ('{"total": 4}', "done"),
        ("The payment failed because the card had expired.", None),
        ("Failed", None),
        ("I couldn't reach the live feed, but the last price is $4.", None),
        ("Sorry, I couldn't find that order.", "failed"),
        ("Error: 503", "failed"),
        ("I don't know.", "escalated"),
        ("Which order do you mean?", None),
        ("Let me look that up.", None),
        ("Lo siento, no pude encontrarlo.", None),
        ("", None),
    ],
)
def test_giving_what_was_asked_is_done_and_bad_news_is_no_failure(answer, claim):
    assert read_claim(answer, question=True) == claim


def test_a_refusal_after_a_write_may_be_about_another_part():
    assert read_claim("I can't waive the fee under our policy.", acted=True) is None
    assert read_claim("The refund failed, nothing was paid.", acted=True) == "failed"


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(DONE + FAILED), st.sampled_from(["I couldn't confirm it.", "It may have gone through."]))
def test_a_closing_doubt_never_convicts(answer, doubt):
    assert read_claim(f"{answer}\n{doubt}") in ("escalated", None)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.one_of(st.text(max_size=8), st.sampled_from([*DONE, *FAILED, "{", "```", '"', "?"]))), st.booleans())
def test_any_text_is_read_the_same_in_any_case(parts, question):
    answer = " ".join(parts).encode("ascii", "ignore").decode()
    if not answer.strip("` \n").lower().removeprefix("json").strip().startswith("{"):
        assert read_claim(answer.upper(), question=question) == read_claim(answer, question=question)
