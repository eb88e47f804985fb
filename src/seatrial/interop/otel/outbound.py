"""An episode as a trace. Viewers read the `gen_ai.*` attributes; the `seatrial.*` ones hold the whole episode."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

from seatrial.core.trace import Episode, ModelTurn, Step
from seatrial.core.values import as_text, to_json
from seatrial.interop.flat import Scalar, flat_episode, flat_steps
from seatrial.interop.otel.spans import CLIENT, Span, SpanEvent

OURS = "seatrial."
_LATEST = 2**63 - 1


def spans_of(episode: Episode, run: str, started: float) -> list[Span]:
    """Times are on the episode's clock, counted from `started`. Sent twice, an episode has the same ids."""
    trace_id = _identifier(16, run, episode)
    resource = {"service.name": "seatrial", "seatrial.run": run}
    spans: list[Span] = []

    def add(name: str, times: tuple[float, float], attributes: dict[str, Any], **rest: Any) -> None:
        start, end = (min(max(round((started + seconds) * 1e9), 0), _LATEST) for seconds in times)
        parent = spans[0].span_id if spans else None
        given = {key: value for key, value in attributes.items() if value is not None}
        ids = {"trace_id": trace_id, "span_id": _identifier(8, trace_id, len(spans)), "parent_id": parent}
        spans.append(Span(**ids, name=name, start=start, end=end, attributes=given, resource=resource, **rest))  # type: ignore[arg-type]

    # Steps that have no times still get an order.
    times = episode.step_times or [(number / 1e3, number / 1e3) for number in range(len(episode.steps))]
    duration = max(episode.latency_s or 0, 0, *(end for _, end in times))
    add(f"invoke_agent {episode.agent}", (0, duration), _of_episode(episode), error=_failure(episode))
    spans[0].events = list(_events(episode, spans[0].end))
    for step, fields, when in zip(episode.steps, flat_steps(episode), times, strict=False):
        error = as_text(step.shown)[:500] if step.status >= 400 else None
        add(f"execute_tool {step.tool}", when, _of_step(step, fields, episode), error=error)
    clock = 0.0
    for turn in episode.model_turns:
        start = max(clock, times[turn.after_step - 1][1] if 0 < turn.after_step <= len(times) else 0)
        clock = start + turn.seconds
        provider, _, model = (episode.model or "").partition("/")
        add(f"chat {model}".strip(), (start, clock), _of_turn(turn, provider, model), kind=CLIENT, error=turn.fault)
    return spans


def _identifier(size: int, *parts: object) -> str:
    return blake2b(to_json(parts), digest_size=size).hexdigest()


def _ours(fields: dict[str, Scalar]) -> dict[str, Any]:
    return {OURS + name: value for name, value in fields.items()}


def _messages(role: str, text: str | None, *calls: dict[str, Any]) -> str | None:
    parts = [*([{"type": "text", "content": text}] if text else []), *calls]
    reason = "tool_call" if calls else "stop"
    ending = {"finish_reason": reason} if role == "assistant" else {}
    return as_text([{"role": role, "parts": parts, **ending}]) if parts else None


def _of_episode(episode: Episode) -> dict[str, Any]:
    return _ours(flat_episode(episode)) | {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": (episode.model or "seatrial").partition("/")[0],
        "gen_ai.agent.name": episode.agent,
        "gen_ai.conversation.id": episode.episode_id,
        "gen_ai.input.messages": _messages("user", episode.prompt),
        "gen_ai.output.messages": _messages("assistant", episode.answer),
        "error.type": None if episode.end == "finished" else episode.end,
        "seatrial.fault_kinds": sorted({step.fault for step in episode.steps if step.fault}) or None,
        "seatrial.finding_kinds": sorted({finding.kind for finding in episode.findings}) or None,
    }


def _failure(episode: Episode) -> str | None:
    return None if episode.end == "finished" else (episode.error or episode.end).partition("\n")[0]


def _events(episode: Episode, time: int) -> Iterator[SpanEvent]:
    if episode.success is not None:
        score = {"name": "success", "score.value": float(episode.success)}
        score["score.label"] = "pass" if episode.success else "fail"
        yield SpanEvent(
            "gen_ai.evaluation.result", time, {f"gen_ai.evaluation.{key}": each for key, each in score.items()}
        )
    for finding in episode.findings:
        fields = {"kind": finding.kind, "severity": finding.severity, "step": finding.step, "detail": finding.detail}
        yield SpanEvent(
            "seatrial.finding", time, {OURS + key: each for key, each in fields.items() if each is not None}
        )


def _of_step(step: Step, fields: dict[str, Scalar], episode: Episode) -> dict[str, Any]:
    arguments = fields.pop("args", None)
    shown = fields.pop("shown", None)
    return _ours(fields) | {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": step.tool,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": f"step-{step.step}",
        "gen_ai.tool.call.arguments": arguments,
        "gen_ai.tool.call.result": shown,
        "error.type": str(step.status) if step.status >= 400 else None,
        "seatrial.finding_kinds": sorted({each.kind for each in episode.findings if each.step == step.step}) or None,
    }


def _of_turn(turn: ModelTurn, provider: str, model: str) -> dict[str, Any]:
    reply = turn.reply
    calls = [{"type": "tool_call", "id": c.id, "name": c.name, "arguments": c.arguments} for c in reply.tool_calls]
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider or "unknown",
        "gen_ai.request.model": model or None,
        "gen_ai.output.messages": _messages("assistant", reply.text, *calls),
        "error.type": turn.fault,
        "seatrial.fault": turn.fault,
        "seatrial.shared": turn.shared,
    }
    if (usage := reply.usage) is None:
        return attributes
    return attributes | {
        "gen_ai.usage.input_tokens": usage.total - usage.output,  # the convention counts cached tokens in
        "gen_ai.usage.output_tokens": usage.output,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write,
    }
