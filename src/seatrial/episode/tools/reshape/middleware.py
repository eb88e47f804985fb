"""A reshaped episode. Calls are translated on the agent's side, so all below this keeps the world's names."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec import DecodeError

from seatrial.core.condition import Reshape
from seatrial.core.contract import REQUEST_APPROVAL, TO_A_PERSON
from seatrial.core.current_call import wrapped_call
from seatrial.core.errors import ToolError, unknown
from seatrial.core.trace import NO_REPLY, Episode
from seatrial.core.values import as_text, from_json, json_copy
from seatrial.core.world import Tool
from seatrial.episode.tools.pipeline import Middleware, Next, Opening, ToolReply, ToolRequest
from seatrial.episode.tools.reshape.names import reworded
from seatrial.episode.tools.reshape.renaming import ToolRenaming
from seatrial.faults.registry import KINDS


class RenameTools(Middleware):
    """The renaming is made once, in `introduce`. Only the world's own names pass below this middleware."""

    def __init__(self, level: Reshape, offered: Mapping[str, Tool]) -> None:
        self._level = level
        self._offered = offered

    def introduce(self, opening: Opening) -> None:
        ours = [name for name in ("finish", "wait", *TO_A_PERSON) if name not in self._offered]
        specs = (tool.spec for tool in self._offered.values())
        renaming = ToolRenaming(self._level, specs, ours, f"{opening.system or ''}\n{opening.prompt}")
        self._renaming = renaming
        self._kept = {spec.name for spec in opening.tools} - self._offered.keys()  # the tools that reach a person
        opening.tools[:] = [renaming.specs.get(spec.name, spec) for spec in opening.tools]
        opening.system = opening.system and renaming.reworded(opening.system)
        opening.instructions = opening.instructions and renaming.reworded(opening.instructions)
        opening.renamed = renaming.tools.true
        opening.prompt = reworded(opening.prompt, renaming.tools.shown)

    async def handle(self, proceed: Next, request: ToolRequest) -> ToolReply:
        name = str(request.name)
        true_name = self._renaming.tools.true.get(name, name)
        if request.refusal is not None:
            request.name = true_name
            return await proceed(request)

        args = json_copy(request.args)
        # A wrapped tool has its schema in the agent's own framework, and runs on the very arguments that it was given.
        is_wrapped = wrapped_call.get() is not None
        try:
            request.name, request.args = (name, args) if is_wrapped else self._read(name, args)
        except ToolError as error:
            request.name = true_name
            request.args = self._renaming.arguments(args)
            request.refusal = error
        reply = await proceed(request)

        if reply.error is None and request.name in self._offered:
            reply.value = self._shown(reply, values_too=not is_wrapped)
        elif reply.error is not None and request.refusal is None and not is_wrapped:
            was = reply.error
            reply.error = ToolError(self._renaming.reworded(str(was.message)), was.status, was.retry_after)
        step = request.step
        step.sent = {"tool": name, "args": args}
        if step.status != NO_REPLY:
            step.received = json_copy(reply.value) if reply.error is None else reply.error.body()
        return reply

    def record(self, episode: Episode) -> None:
        given = episode.answer
        if given is not None and (true := self._renaming.answer(given)) != given:
            episode.answer = true
            episode.answer_as_given = given

    def _read(self, name: str, args: Any) -> tuple[str, Any]:
        """The call in the world's words. The old names are gone, as they would be after a real change."""
        if name in self._kept:
            if name == REQUEST_APPROVAL and isinstance(args, dict) and isinstance(args.get("tool"), str):
                tool, given = self._read_call(args["tool"], args.get("args") or {})
                return name, args | {"tool": tool, "args": given}
            return name, args
        return self._read_call(name, args)

    def _read_call(self, name: str, args: Any) -> tuple[str, Any]:
        renaming = self._renaming
        tool = renaming.tools.true.get(name)
        if tool is None and name not in renaming.specs and name in self._offered.keys():  # noqa: SIM118 - listed only
            return name, args  # its server added it in mid-episode, so it was never renamed
        if tool is None or tool not in self._offered:
            on_offer = [spec.name for spec in renaming.specs.values()]
            raise ToolError(f"Not Found: {unknown('tool', name, on_offer)}", status=404)
        taken = renaming.specs[tool].parameters.get("properties", {})
        for key in args if isinstance(args, dict) else ():
            if key not in taken and key in self._offered[tool].spec.parameters.get("properties", {}):
                raise ToolError(f"Invalid arguments for {name}: {unknown('argument', key, taken)}")
        return tool, renaming.arguments(args)

    def _shown(self, reply: ToolReply, values_too: bool) -> Any:
        value = reply.value
        renaming = self._renaming
        if reply.fault is not None and KINDS[reply.fault.kind].garbles:
            # It must still show that it is broken, so it gets no wrapper that says success.
            if isinstance(value, dict) and "data" in value:
                return value | {"data": renaming.result(value["data"], values_too=values_too)}
            return value
        if isinstance(value, str) and value[:1] in ("{", "["):  # many tools return their JSON as text
            with suppress(DecodeError):
                return as_text(renaming.wrapped(renaming.result(from_json(value), values_too=values_too)))
        shown = renaming.wrapped(renaming.result(value, values_too=values_too))
        return as_text(shown) if isinstance(value, str) and not values_too else shown  # its framework expects text
