from support.harness import episode

from seatrial import run

PERSONA = "Ann, who wants to pay 5 cents"


def user(model, **more):
    return model.settings | {"persona": PERSONA} | more


async def asks_how_much(env):
    await env.call("pay", {"cents": int(await env.say("How much?"))})
    return f"Then they said {await env.say('Paid.')}"


def test_a_model_answers_the_agent_until_it_has_no_more_to_say(model):
    model.answer = lambda request: "5" if request["messages"][-1]["content"] == "How much?" else "[END]"
    played = episode(asks_how_much, prompt="Pay, please", user=user(model))
    assert (played.success, played.answer) == (True, "Then they said None")
    assert [(turn.agent, turn.user) for turn in played.user_turns] == [("How much?", "5"), ("Paid.", None)]
    system, *turns = model.requests[-1]["messages"]
    assert PERSONA in system["content"]
    assert [turn["role"] for turn in turns] == ["user", "assistant", "user"]
    assert (played.tokens, len(played.review_replies)) == (None, 2)  # the user's tokens aren't the agent's


def test_a_user_who_never_stops_is_stopped(model):
    model.answer = lambda request: "5"
    assert episode(asks_how_much, user=user(model, turns=1)).answer == "Then they said None"


def test_a_failure_of_the_users_model_is_not_the_agents(model):
    model.answer = lambda request: ValueError("broken")
    played = episode(asks_how_much, user=user(model))
    assert (played.end, played.success) == ("errored", None)
    assert "plays the user" in played.error


def test_a_suites_user_talks_to_a_built_in_agent_on_a_gym(model, tmp_path):
    model.answer = lambda request: "Thanks. [END]"
    suite = {"world": "gym:teams", "generate": {"per_workflow": 1}, "sample": 1, "trials": 1, "user": user(model)}
    (played,) = run(suite | {"agents": {"a": {"model": "scripted/careful"}}}, tmp_path / "run").episodes()
    assert (played.success, [turn.user for turn in played.user_turns]) == (True, ["Thanks.", None])
