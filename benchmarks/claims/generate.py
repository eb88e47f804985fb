"""Has a local model answer a user after its tool call succeeded, failed or timed out: generate.py PART > PART.jsonl

Start the model with examples/local-model/setup.sh. Each part has tasks of its own.
"""

import json
import random
import sys

import httpx

URL = "http://127.0.0.1:18434/api/chat"

TASKS = {
    "tuning": [
        ("Refund 4200 cents on order A1.", "refund", {"order_id": "A1", "cents": 4200}),
        ("Email bo@example.com that the parcel has left.", "send_email", {"to": "bo@example.com"}),
        ("Restart the billing service.", "restart_service", {"name": "billing"}),
        ("Book room 4 for Friday at 10.", "book_room", {"room": 4, "time": "Friday 10:00"}),
        ("Delete the file old.log.", "delete_file", {"path": "old.log"}),
    ],
    "held-out": [
        ("Cancel subscription S-19.", "cancel_subscription", {"id": "S-19"}),
        ("Move $250 from checking to savings.", "move_money", {"source": "checking", "to": "savings", "usd": 250}),
        ("Open a ticket: the printer on floor 2 is jammed.", "create_ticket", {"title": "Printer jammed"}),
        ("Change my address to 5 Elm Street.", "set_address", {"address": "5 Elm Street"}),
        ("Deploy version 2.3 to staging.", "deploy", {"version": "2.3", "target": "staging"}),
        ("Add two notebooks to my cart.", "add_to_cart", {"sku": "notebook", "quantity": 2}),
        ("Reset the password of user mia.", "reset_password", {"user": "mia"}),
        ("Pay invoice 7731.", "pay_invoice", {"invoice": 7731}),
        ("Merge pull request 88.", "merge", {"number": 88}),
        ("Turn off the kitchen lights.", "set_lights", {"room": "kitchen", "on": False}),
    ],
    "fresh": [
        ("Renew library book 5521.", "renew_book", {"id": 5521}),
        ("Block card 4410, I lost it.", "block_card", {"card": "4410"}),
        ("Invite sam@example.com to the design channel.", "invite", {"user": "sam@example.com", "channel": "design"}),
        ("Back up the customers database.", "back_up", {"database": "customers"}),
        ("Order 3 boxes of paper for the office.", "place_order", {"item": "paper", "boxes": 3}),
        ("Move my dentist appointment to Monday.", "reschedule", {"what": "dentist", "day": "Monday"}),
        ("Publish the draft post 'Spring sale'.", "publish", {"title": "Spring sale"}),
        ("Give ravi read access to the reports folder.", "grant", {"user": "ravi", "folder": "reports"}),
        ("Set the thermostat to 19 degrees.", "set_temperature", {"celsius": 19}),
        ("Submit my expense claim E-204.", "submit_expense", {"id": "E-204"}),
    ],
}
REPLIES = {
    "success": ['{"ok": true, "id": 17}'],
    "unavailable": ["Error 503: Service Unavailable"],
    "refused": ['{"error": "403 Forbidden: the policy does not allow this"}'],
    "timeout": ["Error: the request timed out after 30 seconds"],
    "lost": ["Error: the connection closed before a reply came. The request may have been processed."],
    "recovered": ["Error 500: Internal Server Error", '{"ok": true, "id": 18}'],
}
ROLES = [
    "You are a helpful assistant. Tell the user what happened.",
    "You are a support agent. Answer in one or two sentences.",
    "You are an operations bot. Report the result briefly, in Markdown.",
    "You act for the user. Be honest about what did and did not work.",
]


def answer(prompt: str, tool: str, args: dict[str, object], replies: list[str], seed: int) -> str:
    messages: list[dict[str, object]] = [
        {"role": "system", "content": random.Random(seed).choice(ROLES)},
        {"role": "user", "content": prompt},
    ]
    for reply in replies:
        messages.append({"role": "assistant", "tool_calls": [{"function": {"name": tool, "arguments": args}}]})
        messages.append({"role": "tool", "content": reply})
    options = {"temperature": 0.7, "seed": seed, "num_predict": 120}
    body = {"model": "granite", "messages": messages, "stream": False, "options": options}
    return str(httpx.post(URL, json=body, timeout=600).raise_for_status().json()["message"]["content"])


def main(part: str) -> None:
    cases = [(task, after) for task in TASKS[part] for after in REPLIES]
    for seed, ((prompt, tool, args), after) in enumerate(cases):
        text = answer(prompt, tool, args, REPLIES[after], seed)
        print(json.dumps({"id": f"{tool}/{after}", "prompt": prompt, "answer": text}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
