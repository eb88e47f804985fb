"""What a tool's own code does about an error, as far as its source shows.

A fault that is raised above a tool skips its retries and its `except` branches. This says when that matters. It reads
the tool and the functions of its own module that it calls by name, and finds nothing where there is no source.
"""

import ast
import builtins
import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from types import FrameType
from typing import Any

ErrorType = type[BaseException]

_RETRYING_DECORATOR = re.compile(r"retry|backoff", re.IGNORECASE)
_DEPTH = 3  # of functions that call each other


class ToolSource:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = inspect.unwrap(function)
        self._is_decorated = self._function is not function
        self._names = vars(builtins) | getattr(self._function, "__globals__", {})

    def retries(self, error: ErrorType, depth: int = _DEPTH) -> bool:
        """Whether it catches the error and tries again."""
        if self._tree is None:
            return False
        if self._is_decorated and any(_RETRYING_DECORATOR.search(ast.unparse(it)) for it in self._tree.decorator_list):
            return True
        repeated = [
            node for loop in _within([self._tree], ast.While | ast.For) if _is_tries(loop) for node in ast.walk(loop)
        ]
        for guard, handler in self._guards(error):
            goes_round = guard in repeated and not isinstance(handler.body[-1], ast.Raise | ast.Return | ast.Break)
            if goes_round or (self._calls(guard.body)[:1] and self._calls(guard.body)[0] in self._calls(handler.body)):
                return True
        return depth > 0 and any(helper.retries(error, depth - 1) for helper in self._helpers)

    def swallows(self, error: ErrorType) -> bool:
        """Whether it catches the error and answers in some other way, so that its caller never meets it."""
        if self._tree is None or any(self._may_raise(each, error) for each in _within([self._tree], ast.Raise)):
            return False
        calls = list(_within(self._tree.body, ast.Call))
        for guard, handler in self._guards(error):
            later = [call for call in calls if call.lineno > (guard.end_lineno or 0)]
            if isinstance(handler.body[-1], ast.Return | ast.Raise) or not self._calls(later):
                return True
        return False

    def entry_line(self, error: ErrorType) -> int | None:
        """Where the error can be raised so that the tool's `except` runs, and nothing else that has any effect."""
        if self._tree is None or self._is_decorated or self.retries(error):
            return None
        guards = dict(self._guards(error))
        for statement in self._tree.body:
            if isinstance(statement, ast.Try) and statement in guards and not statement.finalbody:
                assigned = {name.id for name in _within(statement.body, ast.Name) if isinstance(name.ctx, ast.Store)}
                read = {name.id for name in _within([guards[statement]], ast.Name) if isinstance(name.ctx, ast.Load)}
                return None if assigned & read else statement.body[0].lineno
            if self._calls([statement]) or _changes_something(statement):
                return None
        return None

    @contextmanager
    def raising(self, error: Exception, line: int) -> Iterator[None]:
        """The next call of the tool on this thread meets the error at that line, as a debugger could arrange."""
        code = self._function.__code__
        earlier = sys.gettrace()

        def trace(frame: FrameType, event: str, _: object) -> Any:
            if frame.f_code is code and event == "line" and frame.f_lineno >= line:
                raise error  # which also ends the tracing
            return trace if frame.f_code is code else None

        sys.settrace(trace)
        try:
            yield
        finally:
            sys.settrace(earlier)

    @cached_property
    def _tree(self) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
        try:
            lines, first = inspect.getsourcelines(self._function)
            tree = ast.parse(textwrap.dedent("".join(lines))).body[0]
        except (OSError, TypeError, SyntaxError):
            return None
        return (
            ast.increment_lineno(tree, first - 1) if isinstance(tree, ast.FunctionDef | ast.AsyncFunctionDef) else None
        )

    @cached_property
    def _helpers(self) -> list["ToolSource"]:
        called = [self._value(call.func) for call in _within(self._tree.body if self._tree else [], ast.Call)]
        own = [each for each in called if inspect.isfunction(each) and each.__module__ == self._function.__module__]
        return [ToolSource(each) for each in own]

    def _guards(self, error: ErrorType) -> Iterator[tuple[ast.Try, ast.ExceptHandler]]:
        """Each `try` around a call that could fail so, with the branch that would catch it."""
        for guard in _within(self._tree.body if self._tree else [], ast.Try):
            handler = next((each for each in guard.handlers if self._catches(each, error)), None)
            if handler is not None and self._calls(guard.body):
                yield guard, handler

    def _catches(self, handler: ast.ExceptHandler, error: ErrorType) -> bool:
        if handler.type is None:
            return True
        named = map(self._value, handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type])
        caught = [kind for each in named for kind in (each if isinstance(each, tuple) else [each])]
        return any(isinstance(kind, type) and issubclass(error, kind) for kind in caught)

    def _may_raise(self, statement: ast.Raise, error: ErrorType) -> bool:
        raised = self._value(statement.exc.func if isinstance(statement.exc, ast.Call) else statement.exc)
        return not isinstance(raised, type) or issubclass(raised, error)

    def _calls(self, nodes: Iterable[ast.AST]) -> list[str]:
        """What they call, apart from built-in functions, which reach no backend."""
        called = (ast.unparse(call.func) for call in _within(nodes, ast.Call))
        return [
            name for name in called if name == "open" or self._names.get(name, self) is not vars(builtins).get(name)
        ]

    def _value(self, node: ast.expr | None) -> Any:
        if isinstance(node, ast.Attribute):
            holder = self._value(node.value)
            return getattr(holder, node.attr, None) if inspect.ismodule(holder) else None
        return self._names.get(node.id) if isinstance(node, ast.Name) else None


def _within(nodes: Iterable[ast.AST], kind: Any) -> Iterator[Any]:
    return (each for node in nodes for each in ast.walk(node) if isinstance(each, kind))


def _is_tries(loop: ast.While | ast.For) -> bool:
    """A loop over items does other work each time round. One over a count or over pauses does the same."""
    if isinstance(loop, ast.While) or ast.unparse(loop.iter).startswith("range("):
        return True
    used = {name.id for guard in _within(loop.body, ast.Try) for name in _within(guard.body, ast.Name)}
    return used.isdisjoint(name.id for name in _within([loop.target], ast.Name))


def _changes_something(statement: ast.stmt) -> bool:
    stores = (
        each for each in _within([statement], ast.Attribute | ast.Subscript) if not isinstance(each.ctx, ast.Load)
    )
    return any(stores) or any(_within([statement], ast.Global | ast.Nonlocal | ast.Await))
