"""Joins a Ray cluster, or starts a private one that talks to nothing beyond this machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from seatrial.core.errors import InputError, ServiceError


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
