"""The door of a reshaped episode. It translates on the agent's side, so all behind it keeps the world's names."""

from contextlib import suppress
from typing import Any, NoReturn

from msgspec import DecodeError

from seatrial.core.condition import Reshape
from seatrial.core.contract import REQUEST_APPROVAL, TO_A_PERSON
from seatrial.core.current_call import wrapped_call
from seatrial.core.errors import ToolError, unknown
from seatrial.core.values import as_text, from_json, json_copy
from seatrial.episode.env import Env
from seatrial.episode.tools.pipeline import NO_REPLY, ToolPipeline, ToolReply
from seatrial.episode.tools.reshape.names import reworded
from seatrial.episode.tools.reshape.renaming import ToolRenaming
from seatrial.faults.registry import KINDS


class RenameTools(ToolPipeline):
    def present(self, env: Env, level: Reshape) -> None:
        """Rewords what the agent is handed. Call it before the agent starts."""
        ours = [name for name in ("finish", "wait", *TO_A_PERSON) if name not in self.offered]
        specs = (tool.spec for tool in self.offered.values())
        renaming = self.renaming = ToolRenaming(level, specs, ours, f"{env.system or ''}\n{env.prompt}")
        env.tools = [renaming.specs.get(spec.name, spec) for spec in env.tools]
        env.system = env.system and renaming.reworded(env.system)
        env.prompt = reworded(env.prompt, renaming.tools.shown)

    async def attempt(self, name: str, args: Any, on_wire: bool = False) -> ToolReply:
        if self._lifecycle.end is not None or name == self.wait_tool:
            return await super().attempt(name, args, on_wire)
        index, name, args = len(self.steps), str(name), json_copy(args)
        # A wrapped tool has its schema in the agent's own framework, and runs on the very arguments that it was given.
        is_wrapped = wrapped_call.get() is not None
        try:
            tool, given = (name, args) if is_wrapped else self._read(name, args)
        except ToolError as error:
            tool = self.renaming.tools.true.get(name, name)
            reply = self._turn_down(self._begin(tool, self.renaming.arguments(args)), error)
        else:
            reply = await super().attempt(tool, given, on_wire)
            if reply.error is not None and not is_wrapped:
                was = reply.error
                reply.error = ToolError(self.renaming.reworded(str(was.message)), was.status, was.retry_after)
            elif reply.error is None and tool in self.offered:
                reply.value = self._shown(reply, values_too=not is_wrapped)
        step = self.steps[index]
        step.sent = {"tool": name, "args": args}
        if step.status != NO_REPLY:
            step.received = json_copy(reply.value) if reply.error is None else reply.error.body()
        return reply

    async def reject(self, name: str, raw_arguments: str, message: str) -> NoReturn:
        await super().reject(self.renaming.tools.true.get(name, name), raw_arguments, message)

    def _read(self, name: str, args: Any) -> tuple[str, Any]:
        """The call in the world's words. The old names are gone, as they would be after a real change."""
        if self.people is not None and name in self.people.tools:
            if name == REQUEST_APPROVAL and isinstance(args, dict) and isinstance(args.get("tool"), str):
                tool, given = self._read_call(args["tool"], args.get("args") or {})
                return name, args | {"tool": tool, "args": given}
            return name, args
        return self._read_call(name, args)

    def _read_call(self, name: str, args: Any) -> tuple[str, Any]:
        renaming = self.renaming
        tool = renaming.tools.true.get(name)
        if tool is None or tool not in self.offered:
            on_offer = [spec.name for spec in renaming.specs.values()]
            raise ToolError(f"Not Found: {unknown('tool', name, on_offer)}", status=404)
        taken = renaming.specs[tool].parameters.get("properties", {})
        for key in args if isinstance(args, dict) else ():
            if key not in taken and key in self.offered[tool].spec.parameters.get("properties", {}):
                raise ToolError(f"Invalid arguments for {name}: {unknown('argument', key, taken)}")
        return tool, renaming.arguments(args)

    def _shown(self, reply: ToolReply, values_too: bool) -> Any:
        value, renaming = reply.value, self.renaming
        if reply.fault is not None and KINDS[reply.fault.kind].family == "malformed":
            # It must still show that it is broken, so it gets no wrapper that says success.
            if isinstance(value, dict) and "data" in value:
                return value | {"data": renaming.result(value["data"], values_too=values_too)}
            return value
        if isinstance(value, str) and value[:1] in ("{", "["):  # many tools return their JSON as text
            with suppress(DecodeError):
                return as_text(renaming.wrapped(renaming.result(from_json(value), values_too=values_too)))
        shown = renaming.wrapped(renaming.result(value, values_too=values_too))
        return as_text(shown) if isinstance(value, str) and not values_too else shown  # its framework expects text
