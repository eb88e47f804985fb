"""Tool names and schemas that providers refuse."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import validate
from models.servers import calls, finishes
from support.harness import scaffold_episode, tools_of

from seatrial import World
from seatrial.core.model import Message, ModelReply, ModelRequest, ToolCall, ToolSpec
from seatrial.models.codecs.tools import AcceptedTools, accepted_schema

TEXT = {"type": "string"}


def outward(tools, messages=()):
    accepted = AcceptedTools(tools, strict_arguments=True)
    return accepted, accepted.outward(ModelRequest(messages, tools))


@pytest.mark.parametrize("provider", ["openai", "responses", "anthropic"])
def test_a_name_with_a_dot_is_mapped_there_and_back(server, provider):
    world = World("orders", state=dict)

    def refund(state):
        return "ok"

    refund.__name__ = "orders.refund"
    world.tool(refund)
    server.plays(calls("orders_refund"), finishes("ok"))
    episode = scaffold_episode(server.agent(provider), world=world, checks=[{"answer": "ok"}])
    assert (episode.success, tools_of(episode)) == (True, ["orders.refund"])
    assert "orders.refund" not in json.dumps(server.chats)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("a_.1 é/", min_size=1, max_size=3) | st.text("a.", min_size=64, max_size=66), unique=True))
def test_any_names_become_distinct_accepted_ones_that_lead_back(names):
    accepted, request = outward([ToolSpec(name, "", {}) for name in names])
    sent = [tool.name for tool in request.tools]
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in sent)
    reply = accepted.inward(ModelReply(tool_calls=tuple(ToolCall("id", name, "{}") for name in sent)))
    assert [call.name for call in reply.tool_calls] == names


def test_an_argument_name_that_anthropic_refuses_is_mapped_there_and_back():
    tool = ToolSpec("find", "", {"type": "object", "properties": {"filter[name]": TEXT}, "required": ["filter[name]"]})
    call = ToolCall("id", "find", '{"filter[name]":"Ana"}')
    accepted, request = outward([tool], [Message("assistant", "", (call,))])
    assert (
        request.tools[0].parameters["required"] == list(request.tools[0].parameters["properties"]) == ["filter_name_"]
    )
    assert request.messages[0].tool_calls[0].arguments == '{"filter_name_":"Ana"}'
    assert accepted.inward(ModelReply(tool_calls=request.messages[0].tool_calls)).tool_calls == (call,)
    assert list(tool.parameters["properties"]) == ["filter[name]"]


def test_an_acceptable_schema_is_left_alone():
    schema = {"type": "object", "properties": {"type": TEXT, "id": {"anyOf": [TEXT, {"type": "null"}]}}}
    assert accepted_schema(schema) == schema


def test_alternatives_at_the_top_become_one_object_that_allows_each():
    by_id = {"properties": {"by": {"const": "id"}, "id": TEXT}, "required": ["by", "id"]}
    by_tags = {"properties": {"by": {"const": "tags"}, "tags": {"type": "array"}}, "required": ["by", "tags"]}
    schema = accepted_schema({"$schema": "x", "$defs": {"ById": by_id}, "oneOf": [{"$ref": "#/$defs/ById"}, by_tags]})
    assert schema.keys() == {"$defs", "type", "properties", "required"}
    assert (schema["required"], schema["properties"]["tags"]) == (["by"], {"type": "array", "items": {}})
    validate({"by": "id", "id": "A1"}, schema)
    validate({"by": "tags", "tags": [1]}, schema)


@pytest.mark.parametrize(
    "schema", [{}, {"type": "object"}, {"$ref": "#/$defs/A", "$defs": {"A": {"$ref": "#/$defs/A"}}}]
)
def test_a_schema_with_no_fields_is_an_object_with_empty_properties(schema):
    assert accepted_schema(schema).items() >= {"type": "object", "properties": {}}.items()
