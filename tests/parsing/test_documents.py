"""YAML and JSON as people save them, and the limits on size and nesting."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seatrial import InputError
from seatrial.parsing import json_stream, text
from seatrial.parsing.documents import read_document
from seatrial.parsing.json_stream import stream_json

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_any_encoding_and_line_ending_reads_alike(tmp_path, encoding, ending):
    document = read_document(saved(tmp_path, "a.yaml", f"a: café{ending}b: [1, 2]{ending}".encode(encoding)))
    assert (document.data, document.line("b")) == ({"a": "café", "b": [1, 2]}, 2)


def test_yaml_words_and_codes_stay_text(tmp_path):
    data = read_document(saved(tmp_path, "a.yaml", "[no, on, 007, 1:30, 2024-01-02, true, 1e3, ~]")).data
    assert data == ["no", "on", "007", "1:30", "2024-01-02", True, 1000.0, None]


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_a_markdown_fence_is_dropped_and_lines_are_kept(tmp_path, name):
    document = read_document(saved(tmp_path, name, '```json\n{"a": 1,\n"b": 2}\n```\n'))
    assert (document.data, document.line("b")) == ({"a": 1, "b": 2}, 3)


def _aliases():
    return "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", "a: 1\na: 2", "a.yaml:2: the key 'a' is already on line 1"),
        ("a.json", '{"a": 1,\n"a": 2}', "a.json:2: the key 'a' is already on line 1"),
        ("a.yaml", "a:\n\tb: 1", "a.yaml:2: this line is indented with a tab"),
        ("a.json", '{"a": 1,\n}', "a.json:2: not valid JSON: a comma can't come before }"),
        ("a.json", "{'a': 1}", "straight double quotes"),
        ("a.yaml", "a: !!python/object/apply:os.getcwd []", "tags aren't supported"),
        ("a.yaml", "[" * 5000, "deeper than the limit of 100"),
        ("a.json", "[" * 100_000, "deeper than the limit of 100"),
        ("a.yaml", _aliases(), "aliases expand past the limit"),
        ("a.yaml", " \n", "the file is empty"),
        ("a.yaml", b"PK\x03\x04....", "a ZIP archive or a spreadsheet"),
        ("a.yaml", "a: é\n".encode() + "b: é".encode("cp1252"), "a.yaml:2: it is neither all UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_gets_its_line_and_cause(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr("seatrial.parsing.yaml_text.MAX_REPEATED", 10_000)
    with pytest.raises(InputError) as raised:
        read_document(saved(tmp_path, name, content))
    assert message in str(raised.value)


def test_a_file_over_the_limit_is_refused(tmp_path):
    with (tmp_path / "a.yaml").open("wb") as file:
        file.truncate(text.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit of 64 MB"):
        read_document(tmp_path / "a.yaml")


@settings(max_examples=25)
@given(
    st.lists(st.dictionaries(st.sampled_from("abc"), VALUES), min_size=1, max_size=3),
    st.integers(1, 40),
    st.sampled_from([None, 2]),
)
def test_a_stream_reads_the_same_wherever_its_chunks_end(tmp_path_factory, records, chunk, indent):
    layouts = [
        json.dumps(records, indent=indent),
        json.dumps({"before": 12345.5, "rows": records, "after": [1]}, indent=indent),
        "\n".join(json.dumps(record, indent=indent) for record in records),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "MEGABYTE", chunk)
        for layout in layouts:
            path = saved(tmp_path_factory.getbasetemp(), "stream.json", layout)
            assert [entry.value for entry in stream_json(path, ["rows"])] == records


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": 2}\n{"a": "cut', "3: not valid JSON: it ends in the middle"),
        ('[{"a": 1},\n{"a": 1, "a": 2}]', "2: this record holds the key 'a' twice"),
        ('[{"a": ' + "[" * 300 + "]" * 300 + "}]", "deeper than the limit of 250"),
        ('[{"a": ' + "[" * 100_000, "deeper than the limit of 250"),
        ('{"a": 1}\n# done', "2: not valid JSON: JSON can't hold comments"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_stream_gets_its_line_and_cause(tmp_path, content, message):
    with pytest.raises(InputError) as raised:
        list(stream_json(saved(tmp_path, "a.jsonl", content)))
    assert message in str(raised.value)
