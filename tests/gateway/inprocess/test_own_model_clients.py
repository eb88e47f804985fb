"""An agent's own client, made before any episode, is led through the model proxy."""

import asyncio
import json
import urllib.request

import aiohttp
import openai
import pytest
from support.harness import LOOK_THEN_PAY, episode, finished, proxied

ASKED = {"model": "gpt-5.2", "messages": [{"role": "user", "content": "Pay 5"}]}


def by_sdk(url):
    return openai.OpenAI(base_url=url, api_key="none").chat.completions.create(**ASKED).to_dict()


def by_async_stream(url):
    async def ask():
        async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:
            return [each async for each in await client.chat.completions.create(**ASKED, stream=True)][-1].to_dict()

    return asyncio.run(ask())


def by_urllib(url):
    with urllib.request.urlopen(f"{url}/chat/completions", json.dumps(ASKED).encode()) as response:
        return json.load(response)


def by_aiohttp(url):
    async def ask():
        async with aiohttp.ClientSession() as session, session.post(f"{url}/chat/completions", json=ASKED) as response:
            return await response.json()

    return asyncio.run(ask())


@pytest.mark.parametrize("ask", [by_sdk, by_async_stream, by_urllib, by_aiohttp])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_declared_model_answers_in_place_of_the_server(server, ask, scheme):
    url = f"{server.url}/v1".replace("http", scheme)
    played = finished(episode(proxied(lambda env: ask(url)["choices"]), solution=LOOK_THEN_PAY))
    assert server.seen == []
    assert len(played.model_turns) == 1
    assert played.tokens > 0
    assert played.transcript.messages[0].content == "Pay 5"


def test_a_limit_stops_it(server):
    def agent(env):
        for _ in range(5):
            by_urllib(f"{server.url}/v1")

    played = episode(proxied(agent), solution=LOOK_THEN_PAY, limits={"tokens": 1})
    assert (played.end, len(played.model_turns)) == ("out_of_budget", 1)


def test_with_no_model_declared_it_goes_where_it_was_sent_and_is_counted_once(server, monkeypatch):
    message = {"role": "assistant", "content": "Done"}
    reply = {"choices": [{"message": message}], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}
    monkeypatch.setattr(server.RequestHandlerClass, "post_v1", lambda handler: handler.answer(reply), raising=False)

    def agent(env):
        by_sdk(f"{server.url}/v1")
        env.record_usage(10, 5)

    played = finished(episode(agent))
    assert (played.model, played.tokens, len(server.seen)) == ("openai/gpt-5.2", 15, 1)
    assert server.seen[0][2]["Authorization"] == "Bearer none"


def test_a_model_that_was_never_asked_is_an_error():
    played = episode(proxied(lambda env: "Done"), solution=LOOK_THEN_PAY)
    assert (played.end, played.success) == ("errored", None)
    assert "no request reached the model proxy" in played.error
