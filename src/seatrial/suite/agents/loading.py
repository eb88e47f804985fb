"""A suite's agents, ready to run."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import urljoin

from seatrial.agents import scaffolds
from seatrial.agents.command import CommandAgent, Launch
from seatrial.agents.frameworks.graph import GraphAgent, is_graph
from seatrial.agents.outside import Proxied
from seatrial.agents.python import PythonAgent
from seatrial.agents.service import ServiceAgent
from seatrial.agents.service.addresses import FixedAddresses
from seatrial.agents.service.deployment import Deployment
from seatrial.agents.service.reply import ReplyReader
from seatrial.agents.service.request import RequestTemplate
from seatrial.core.condition import Limits
from seatrial.core.errors import unknown
from seatrial.core.model import Usage
from seatrial.core.task import Task
from seatrial.core.world import Source
from seatrial.episode.running import Agent
from seatrial.models.proxied import ProxySettings
from seatrial.models.settings import ModelSettings
from seatrial.parsing.documents import Document
from seatrial.suite.code import Code
from seatrial.suite.spec.agents import AgentSpec, CommandAgentSpec, ProxiedPythonSpec, PythonAgentSpec, ServiceAgentSpec
from seatrial.worlds.http.source import HttpSource, has_backends
from seatrial.worlds.mcp.listed_servers import listings_in


def load_agent(spec: AgentSpec, written: Document, code: Code, worlds: Iterable[Source] = ()) -> Agent:
    agent: Agent
    model = spec if isinstance(spec, ProxySettings) else None
    if isinstance(spec, PythonAgentSpec):
        found = code.named(written.at("python"))
        function = GraphAgent(found) if is_graph(found) else code.taking_one(written.at("python"), "the episode's Env")
        agent = PythonAgent(function, spec.metered)
        if isinstance(spec, ProxiedPythonSpec):
            agent = Proxied(agent, spec, spec.wait)
    elif isinstance(spec, CommandAgentSpec):
        launch = _launch(spec, written, code)
        has_own_clients = has_backends(worlds) or bool(listings_in(worlds))
        agent = CommandAgent(launch, model, spec.deliver, spec.wait, has_backends=has_own_clients)
    elif isinstance(spec, ServiceAgentSpec):
        agent = ServiceAgent(
            RequestTemplate(spec.url, spec.method, spec.request, spec.headers, spec.token_env),
            settings=model,
            deliver=spec.deliver,
            wait=spec.wait,
            reader=ReplyReader(spec.reply, spec.reply_event),
            deployment=_deployment(spec, written, code),
            addresses=_fixed_addresses(spec, written, worlds),
        )
    else:
        agent = scaffolds.build(spec)
    return agent


def _launch(spec: CommandAgentSpec, written: Document, code: Code) -> Launch:
    if spec.cwd is None:
        return Launch(code.command(spec.command, written.at("command")), None, spec.env, spec.stdin)
    cwd = code.folder(written.at("cwd"))
    _record_source(spec.command, cwd, code)
    return Launch(spec.command, cwd, spec.env, spec.stdin)


def _record_source(argv: Sequence[str], cwd: Path, code: Code) -> None:
    for argument in argv:
        code.argument(str(cwd / argument))


def _deployment(spec: ServiceAgentSpec, written: Document, code: Code) -> Deployment:
    ready = None if spec.ready is None else urljoin(spec.url, spec.ready)
    if spec.start is None:
        return Deployment(spec.url, ready, spec.start_timeout)
    cwd = code.folder(Document.of(".") if spec.cwd is None else written.at("cwd"))
    _record_source(spec.start, cwd, code)
    stop = None if spec.stop is None else Launch(spec.stop, cwd, spec.env)
    return Deployment(spec.url, ready, spec.start_timeout, Launch(spec.start, cwd, spec.env), stop, spec.restart)


def _fixed_addresses(spec: ServiceAgentSpec, written: Document, worlds: Iterable[Source]) -> FixedAddresses | None:
    backends = {part.name: part for world in worlds for part in world.parts() if isinstance(part, HttpSource)}
    ports = spec.backend_ports or {}
    if isinstance(ports, int):
        if len(backends) != 1:
            message = f"one port is for a world with one HTTP backend, and this one has {len(backends)}"
            raise written.error(f"{message}. For several, write {{NAME: PORT}}", "backend_ports")
        ports = dict.fromkeys(backends, ports)
    for name in ports.keys() - backends.keys():
        raise written.error(unknown("backend", name, backends), "backend_ports")
    if spec.start is None and (missed := [name for name in backends if name not in ports]):
        raise written.error(
            f"the service's requests to {missed[0]} would go around Seatrial, and meet no fault. "
            "Give it a `start` command, or point it at a port that you name under `backend_ports`"
        )
    if spec.start is None and spec.gateway_port is None and not ports:
        return None
    by_origin = {backends[name].url.origin(): port for name, port in ports.items()}
    return FixedAddresses(spec.gateway_port, list(backends.values()), by_origin)


def check_agent(
    name: str, spec: AgentSpec, agent: Agent, tasks: Iterable[Task], limits: Limits, suite: Document
) -> None:
    if (agent.model or "").startswith("scripted/"):
        for task in tasks:
            if not task.solution:
                message = f"{agent.model} plays each task's `solution`, and task {task.id!r} has none"
                raise suite.error(message, "agents", name, "model")
    for limit in ("tokens", "output_tokens", "cost"):
        priced = spec if limit == "cost" and isinstance(spec, ModelSettings) else None
        if getattr(limits, limit) is not None and (problem := why_unmetered(name, agent, priced)):
            raise suite.error(f"the `{limit}` limit can't be kept: {problem}", "limits", limit)


def why_unmetered(name: str, agent: Agent, priced: ModelSettings | None) -> str | None:
    """For a limit in dollars, `priced` is the model whose price has to be known."""
    if not agent.metered:
        return (
            f"agent {name!r} is unmetered. Give it a `model`, so that its requests pass through Seatrial, "
            "or have it call env.record_usage and set `metered: true`"
        )
    if priced is None or priced.cost(Usage(1)) is not None:
        return None
    if priced.scripted:
        return f"{priced.model} has no price. Limit its tokens instead"
    return f"the price of {priced.model} is unknown. Give agent {name!r} a `price`, or limit its tokens instead"
