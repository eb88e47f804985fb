"""A run opens for reading wherever its writer was killed."""

from seatrial.core.trace import Episode
from seatrial.store.codec import Packer
from seatrial.store.manifest import Manifest
from seatrial.store.reader import EPISODES, StoredRun
from seatrial.store.writer import RunWriter, StoredRow


def test_no_rollback_journal_is_ever_written(tmp_path):
    """Only a writer can clear one that a kill leaves. A link that leads nowhere makes any try to write one fail."""
    database = tmp_path / EPISODES
    for trial in range(2):
        if trial:
            (tmp_path / f"{EPISODES}-journal").symlink_to(tmp_path / "no" / "where")
        with RunWriter(tmp_path, resume=True) as writer:
            writer.save_manifest(Manifest(name="any"))
            episode = Episode(episode_id=str(trial), agent="a", task_id="t", trial=trial, success=True)
            writer.add([StoredRow.of(episode, Packer())])
            assert database.read_bytes()[18] == 2  # SQLite's header says that it has a write-ahead log
        assert database.read_bytes()[18] == 1
    assert len(StoredRun(tmp_path)) == 2
