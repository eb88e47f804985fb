"""YAML and JSON as people save them, and the limits on size and nesting."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seatrial import InputError
from seatrial.core.values import json_copy
from seatrial.parsing import json_text, text
from seatrial.parsing.documents import read_document
from seatrial.parsing.json_text import stream_json
from seatrial.parsing.yaml_text import to_yaml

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
        ("a.yaml", b"\x89PNG\r\n\x1a\n" + b"\0\x81\xdc\xdc" * 40 + b"\0", "a binary file"),
        ("a.yaml", "a: 1\nb:\u00a02\nc: 3", "a.yaml:2: a no-break space follows the colon"),
        ("a.yaml", "a:\u00a01\nb: 2", "a.yaml:1: a no-break space follows the colon"),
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
        patch.setattr(json_text, "MEGABYTE", chunk)
        for layout in layouts:
            path = saved(tmp_path_factory.getbasetemp(), "stream.json", layout)
            assert [entry.value for entry in stream_json(path, ["rows"])] == records


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": 2}\n{"a": "cut', "3: not valid JSON: it ends in the middle"),
        ('[{"a": 1},\n{"a": 1, "a": 2}]', "2: the key 'a' is already on line 2"),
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


@pytest.mark.parametrize("word", ["Zoé\0", "\x1b[32mRemboursé\x1b[0m", "ÀÉÎÕÜ àéîõü", "±×÷§", "J∜a⩫", "退款 😀"])  # noqa: RUF001
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_that_reads_like_no_language_is_not_garbled(tmp_path, word, encoding):
    for content in (f"id,prompt\na,{word}\n", f"id,prompt\nab,{word}\n"):
        assert text.read_text(saved(tmp_path, "a.csv", content.encode(encoding))) == content


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("offset", range(4))
def test_a_large_log_whose_first_accent_comes_late(tmp_path, monkeypatch, encoding, offset):
    monkeypatch.setattr(text, "MEGABYTE", 256)
    rows = [{"answer": "x" * offset}] + [{"answer": "Refunded"}] * 40 + [{"answer": "Remboursé à 4 €"}] * 40
    content = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    assert [entry.value for entry in stream_json(saved(tmp_path, "a.jsonl", content.encode(encoding)))] == rows


@pytest.mark.parametrize(
    ("line", "lost"),
    [
        ("prompt: Refund order #12", "#12"),
        ("prompt: Rembourse Zoé 😀 # 12 now", "# 12 now"),
        ("prompt: Post it to #general", "#general"),
        ("prompt: Refund\n  order #12", "#12"),
        ("answer: order #12", "#12"),
        ("answer: #ff0000", "#ff0000"),
        ("user:\n  - It is order #12", "#12"),
        ("trials: 5  # more later", None),
        ("trials: 5 #20", None),
        ("world: shop.py:shop #old", None),
        ("prompt: Refund the order # the easy one", None),
        ("prompt: Refund the order  #12", None),
        ("prompt: 'Refund order #12' #1", None),
        ("prompt: Refund order no#12", None),
        ("agents: #two of them\n  a: 1", None),
    ],
)
def test_text_that_a_hash_cuts_short_gets_a_warning(tmp_path, line, lost):
    warnings = read_document(saved(tmp_path, "a.yaml", f"id: a\n{line}\n")).warnings
    assert [f"YAML reads {lost!r} as a comment" in str(warning) for warning in warnings] == ([True] if lost else [])


@settings(max_examples=100, derandomize=True)
@given(st.dictionaries(st.text(max_size=3), VALUES, min_size=1, max_size=3))
def test_written_yaml_reads_back_the_same(tmp_path_factory, data):
    document = read_document(saved(tmp_path_factory.getbasetemp(), "written.yaml", to_yaml(data)))
    assert (document.data, document.warnings) == (json_copy(data), [])
