"""A path that is nearly right gets the right one named."""

import os

from support.in_process import command


def test_a_misspelt_file_gets_its_nearest_neighbour(tmp_path):
    (tmp_path / "suite.yaml").touch()
    assert "did you mean 'suite.yaml'?" in command("run", tmp_path / "suite.yml").err
    assert "did you mean" not in command("run", tmp_path / "other.json").err


def test_a_folder_of_runs_gets_its_latest_named(tmp_path):
    for name, written in {"a": 2000, "b": 1000}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "manifest.json").touch()
        os.utime(tmp_path / name / "manifest.json", (written, written))
    assert f"the latest: {tmp_path / 'a'}" in command("report", tmp_path).err
