"""Keeps Ray actors fed, and replaces those that die."""

import logging
import os
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

from seatrial.core.errors import InputError, ServiceError
from seatrial.engine.cluster.node import Node
from seatrial.engine.cluster.shipment import Shipment
from seatrial.engine.jobs import Job, JobResult
from seatrial.engine.pool import Pool

# Joins a Ray cluster, or starts a private one that talks to nothing beyond this machine.


@contextmanager
def connected(address: str) -> Iterator[None]:
    if find_spec("ray") is None:
        raise InputError("--ray needs Ray: install Seatrial with its `ray` extra")
    with ExitStack() as stack:
        private = {}
        if address == "local":
            stack.enter_context(private_cluster_settings())
            private = {"include_dashboard": False}
        import ray

        if not ray.is_initialized():
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **private)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise ServiceError(f"can't reach Ray at {address}: {error}") from None
            stack.callback(ray.shutdown)
        yield


@contextmanager
def private_cluster_settings() -> Iterator[None]:
    """For a cluster that is started inside. Ray reads some of these when it is first imported."""
    with TemporaryDirectory(prefix="seatrial-ray-") as home:
        # Unless it finds this file, Ray asks the clouds' metadata addresses where it runs, even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        settings = {
            "HOME": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # or it would report that statistics are off
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps its addresses on loopback
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` would have it copy the working folder and reinstall
        }
        before = {name: os.environ[name] for name in settings if name in os.environ}
        os.environ.update(settings)
        try:
            yield
        finally:
            for name in settings:
                os.environ.pop(name, None)
            os.environ.update(before)


_POLL_S = 0.1
_STARTING_S = 300
_CLOSING_S = 60  # a service may have to be stopped
_MOST_IDLE_DEATHS = 3


@dataclass
class _Actor:
    handle: Any
    reply: Any  # the exchange that is under way
    jobs: dict[int, Job] = field(default_factory=dict)
    room: int = 0
    answered: bool = False  # one that the cluster has no CPU for never does, so it is given nothing


class RayPool(Pool):
    """Each unfinished job is in `_waiting` or with one actor, and each actor has exactly one exchange under way."""

    def __init__(self, address: str, shipment: Shipment, workers: int | None, concurrency: int, look_ahead: bool):
        """By default there is a worker for each of the cluster's CPUs."""
        super().__init__()
        home = os.environ.get("HOME") if address == "local" else None
        self._connection = ExitStack()
        self._connection.enter_context(connected(address))
        import ray

        self._ray: Any = ray
        self._node = self._ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(Node)
        self._arguments = ray.put(shipment), concurrency, look_ahead, home
        self._concurrency = concurrency
        self._waiting: deque[tuple[int, Job]] = deque()
        self._idle_deaths = 0
        self._last_answer = monotonic()
        self._actors = [self._start() for _ in range(workers or max(int(ray.cluster_resources().get("CPU", 1)), 1))]

    def _start(self) -> _Actor:
        handle = self._node.remote(*self._arguments)
        return _Actor(handle, handle.exchange.remote([]))

    @property
    def room(self) -> int:
        return max(max(sum(actor.room for actor in self._actors), self._concurrency) - len(self._waiting), 0)

    def _queue(self, ticket: int, job: Job) -> None:
        self._waiting.append((ticket, job))

    def _collect(self) -> list[tuple[int, JobResult]]:
        replies = [actor.reply for actor in self._actors]
        self._ray.wait(replies, timeout=_POLL_S)
        arrived = set(self._ray.wait(replies, num_returns=len(replies), timeout=0)[0])
        finished = []
        for index, actor in enumerate(self._actors):
            if actor.reply in arrived:
                try:
                    finished += self._exchange(actor)
                except self._ray.exceptions.RayTaskError as error:
                    raise ServiceError(f"on a Ray node: {error.cause}") from None
                except self._ray.exceptions.RayError as error:
                    self._actors[index] = self._replace(actor, error)
        if monotonic() - self._last_answer > _STARTING_S:
            raise ServiceError(f"no Ray worker has answered for {_STARTING_S} s. Does the cluster have a free CPU?")
        return finished

    def _exchange(self, actor: _Actor) -> list[tuple[int, JobResult]]:
        reply: tuple[list[tuple[int, JobResult]], int] = self._ray.get(actor.reply)
        finished, room = reply
        actor.answered = True
        self._last_answer = monotonic()
        self._idle_deaths = 0
        for ticket, _ in finished:
            del actor.jobs[ticket]
        jobs = [self._waiting.popleft() for _ in range(min(room, len(self._waiting)))]
        actor.jobs.update(jobs)
        actor.room = room - len(jobs)
        actor.reply = actor.handle.exchange.remote(jobs)
        return finished

    def _replace(self, actor: _Actor, error: Exception) -> _Actor:
        """Agents run in the actor's own worker, so none of them is to blame for its death."""
        self._ray.kill(actor.handle)
        self._idle_deaths += not actor.answered
        if self._idle_deaths >= _MOST_IDLE_DEATHS:
            raise ServiceError(f"Ray's workers can't start. Is this Seatrial installed on every node?\n{error}")
        self._waiting.extendleft((ticket, job._replace(reruns=job.reruns + 1)) for ticket, job in actor.jobs.items())
        return self._start()

    def close(self) -> list[tuple[int, JobResult]]:
        actors = self._actors
        self._actors = []
        finished = []
        with self._connection:
            closing = [(actor, actor.handle.close.remote()) for actor in actors if actor.answered]
            for actor, last in closing:
                with suppress(self._ray.exceptions.RayError):
                    finished += self._ray.get(last, timeout=_CLOSING_S) + self._ray.get(actor.reply, timeout=0)[0]
            for actor in actors:
                self._ray.kill(actor.handle)
        return finished
