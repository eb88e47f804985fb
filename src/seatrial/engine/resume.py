"""Whether a stored run can be finished by today's suite."""

from collections.abc import Iterator

from msgspec.structs import replace

from seatrial.core.errors import InputError
from seatrial.store.manifest import Manifest
from seatrial.store.reader import StoredRun

_MOST_LISTED = 5


def continued(run: StoredRun, today: Manifest) -> Manifest:
    """The manifest to go on with. More trials and another gate are welcome, since neither changes an episode."""
    stored = run.manifest
    if stored.trials is None or today.trials is None:
        raise InputError("was imported, so there is no plan to resume. Choose another --out", run.path)
    if (stored.drawing is None) != (today.drawing is None):
        raise InputError(f"was started with{'' if stored.drawing else 'out'} --until-decided; resume it so", run.path)
    changes = list(_changes(stored, today))
    if stored.drawing != today.drawing:
        changes.append(
            "--until-decided would draw other trials, since --against, `k`, `scope` or the number of trials changed"
        )
    if today.trials < stored.trials:
        changes.append(f"trials went down from {stored.trials} to {today.trials} (they may only go up)")
    if changes:
        raise InputError(
            f"can't resume, because the suite has changed: {'; '.join(changes)}. "
            "Undo that, with the same --task, --agent, --condition and --trials as before, or choose another --out",
            run.path,
        )
    return replace(stored, trials=today.trials, suite=today.suite, source=today.source, written=today.written)


def _changes(stored: Manifest, today: Manifest) -> Iterator[str]:
    for part, before in stored.hashes.items():
        now = today.hashes.get(part, {})
        found = {"changed": [name for name in before if now.get(name, before[name]) != before[name]]}
        # Which files a load imports depends on what the process had imported before, and prompts go with their tasks.
        # A server's tools are unknown while it is down.
        if part not in ("code", "prompts", "served tools"):
            found["added"] = [name for name in now if name not in before]
            found["removed"] = [name for name in before if name not in now]
        for how, names in found.items():
            if names:
                more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
                yield f"{part} {how}: {', '.join(names[:_MOST_LISTED])}{more}"
