"""Puts a hook in each HTTP client as it is imported, and has new threads remember whose they are.

No client is imported for this. A hook does nothing to a request that belongs to no episode, so none is ever taken out.
"""

import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, wraps
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from seatrial.core.current_call import request_scope, requests_of

# By a library's module, ours that hooks it. requests and botocore send through urllib3.
_HOOKS = {
    "httpx": "for_httpx",
    "httpx2": "for_httpx",
    "urllib3": "for_urllib3",
    "urllib.request": "for_urllib",
    "aiohttp": "for_aiohttp",
}

SCHEME_HEADER = "Seatrial-Scheme"  # with `Host`, it says where a detoured request was going

_starters: WeakKeyDictionary[threading.Thread, Any] = WeakKeyDictionary()  # by thread, the scope that started it


@cache
def install_hooks() -> None:
    sys.meta_path.insert(0, _HookOnImport())
    for name in _HOOKS.keys() & sys.modules.keys():
        _hook(sys.modules[name])
    _follow_threads()


def starters_scope() -> Any:
    """The scope in which this thread was started, if any. Python hands a new thread no context."""
    return _starters.get(threading.current_thread())


def _hook(module: ModuleType) -> None:
    import_module(f"{__package__}.clients.{_HOOKS[module.__name__]}").install(module)


class _HookOnImport(MetaPathFinder):
    """`_finding` has the names that it is itself asking the other finders for."""

    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _HOOKS or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = find_spec(name)
        finally:
            self._finding.discard(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _HookingLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _HookingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = self._loader
        module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _hook(module)


def _follow_threads() -> None:
    start = threading.Thread.start
    submit: Callable[..., Future[Any]] = ThreadPoolExecutor.submit

    @wraps(start)
    def start_in_scope(thread: threading.Thread) -> None:
        if (scope := request_scope.get(None) or starters_scope()) is not None:
            _starters[thread] = scope
        start(thread)

    @wraps(submit)
    def submit_in_scope(
        pool: ThreadPoolExecutor, work: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Future[Any]:
        scope = request_scope.get(starters_scope())  # a pool's threads serve one episode after another

        def in_scope() -> Any:
            with requests_of(scope):
                return work(*args, **kwargs)

        return submit(pool, in_scope)

    threading.Thread.start = start_in_scope  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_in_scope  # type: ignore[method-assign, assignment]
