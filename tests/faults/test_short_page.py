"""A short page is valid: an agent that follows the paging fields, in any usual way, still gets every item once."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.harness import episode

from seatrial import World

SIZE = 4


def library(count):
    world = World("library", state=lambda: [{"id": number} for number in range(count)])

    @world.tool
    def by_cursor(books, cursor: str | None = None):
        start = int(cursor or 0)
        return {
            "items": books[start : start + SIZE],
            "next_cursor": str(start + SIZE) if books[start + SIZE :] else None,
        }

    @world.tool
    def by_last_id(books, starting_after: int = -1):
        rest = books[starting_after + 1 :]
        return {"items": rest[:SIZE], "has_more": len(rest) > SIZE}

    @world.tool
    def by_number(books, page: int = 0):
        return {"items": books[page * SIZE :][:SIZE], "meta": {"hasNextPage": len(books) > (page + 1) * SIZE}}

    @world.tool
    def by_offset(books, offset: int = 0):
        return {"items": books[offset:][:SIZE], "next_offset": offset + SIZE if books[offset + SIZE :] else None}

    @world.tool
    def everything(books):
        return {"items": books, "has_more": False}

    return world


ONWARD = {
    "by_cursor": lambda args, reply: reply["next_cursor"] and {"cursor": reply["next_cursor"]},
    "by_last_id": lambda args, reply: reply["has_more"] and {"starting_after": reply["items"][-1]["id"]},
    "by_number": lambda args, reply: reply["meta"]["hasNextPage"] and {"page": args.get("page", 0) + 1},
    "by_offset": lambda args, reply: reply["next_offset"] and {"offset": reply["next_offset"]},
}


def paged(tool, onward, count, call=1):
    seen = []

    async def agent(env):
        args = {}
        while isinstance(args, dict):
            reply = await env.call(tool, args)
            seen.extend(item["id"] for item in reply["items"])
            args = onward(args, reply)

    played = episode(agent, [{"kind": "short_page", "call": call}], world=library(count), checks=[{"called": tool}])
    return seen, played


@given(tool=st.sampled_from(list(ONWARD)), count=st.integers(0, 13), call=st.integers(1, 3))
def test_following_the_pages_gives_every_item_once(tool, count, call):
    seen, played = paged(tool, ONWARD[tool], count, call)
    assert seen == list(range(count))
    assert played.faults_delivered == (count >= (call - 1) * SIZE + 2)


@pytest.mark.parametrize("tool", ONWARD)
def test_taking_a_short_page_for_the_last_misses_the_rest(tool):
    def until_short(args, reply):
        return len(reply["items"]) == SIZE and ONWARD[tool](args, reply)

    assert paged(tool, until_short, 10)[0] == [0, 1]


def test_a_tool_that_takes_no_cursor_is_left_alone():
    seen, played = paged("everything", lambda *_: None, 6)
    assert (len(seen), played.faults_delivered) == (6, 0)
