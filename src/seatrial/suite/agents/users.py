"""Users who are played by a model, and agents that are teams, checked before anything is spent."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from seatrial.core.errors import InputError, unknown
from seatrial.core.task import PlayedUser, Task
from seatrial.core.world import tools_known
from seatrial.episode.played_user import settings_of
from seatrial.models.registry import connect
from seatrial.parsing.documents import Document
from seatrial.suite.spec.models import LanguageModel
from seatrial.suite.tasks.checking import TaskSet


def give_users(common: PlayedUser | None, written: Document, found: TaskSet) -> None:
    """The suite's user talks to the agent in every task that has none of its own."""
    if common is not None:
        _check(common, written, "user")
    for name, task in found.tasks.items():
        if isinstance(task.user, PlayedUser):
            try:
                _check(task.user, Document.of({}))
            except InputError as error:
                raise written.error(f"the user of task {name!r}: {error.message}", "tasks") from None
        elif common is not None and not task.user:
            found.tasks[name] = task.model_copy(update={"user": common})


def reach_users(tasks: Iterable[Task], written: Document) -> None:
    """Finds a wrong key, model or address."""
    users = [settings_of(task.user) for task in tasks if isinstance(task.user, PlayedUser)]
    for settings in {settings.model_dump_json(): settings for settings in users}.values():
        try:
            connect(settings).preflight()
        except InputError as error:
            raise written.error(f"the model that plays the user: {error}", "user") from None


def load_team(team: Mapping[str, list[str]], written: Document, found: TaskSet) -> dict[str, list[str]]:
    """Each member's tools. A call is put down to a member by its tool, so no two may have the same."""
    tools = sorted({name for world in found.worlds.values() for name in world.tools})
    members: dict[str, list[str]] = {}
    for member, patterns in team.items():
        for pattern in () if not tools_known(found.worlds.values()) else patterns:
            if not any(fnmatchcase(name, pattern) for name in tools):
                raise written.error(unknown("tool", pattern, tools), member)
        own = [name for name in tools if any(fnmatchcase(name, pattern) for pattern in patterns)]
        for other, theirs in members.items():
            for name in sorted(set(own) & set(theirs)):
                raise written.error(f"{other!r} has {name} too; list only the tools that one member alone uses", member)
        members[member] = own
    return members


def _check(user: PlayedUser, written: Document, *keys: str) -> None:
    model = user.model_dump(exclude={"persona", "turns"}, exclude_none=True)
    Document(model, written.path, written.lines, (*written.keys, *keys)).parse(LanguageModel)
