import json
import tracemalloc
from typing import Literal

import pyarrow
import pyarrow.parquet
import pytest
from pydantic import BaseModel

from fairtrial import readers
from fairtrial.errors import InputError
from fairtrial.readers import read_records, read_toml
from fairtrial.records import Record

LIMIT = 10_000
FORMS = {
    "text.jsonl": ('{"a": "', "x", '"}\n'),
    "lists.jsonl": ('{"a": [', "[],", "[]]}\n"),
    "indented.json": ('{"a": [', "1,\n", "1]}"),
    "text.csv": ("a\n", "x", "\n"),
    "lines.csv": ('a\n"', "x\n", '"\n'),
    "commas.csv": ("a\nx", ",", "\n"),
}


@pytest.fixture
def row_of(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "MAX_ROW_CHARACTERS", LIMIT)

    def write(name, size):
        head, filler, tail = FORMS[name]
        (tmp_path / name).write_text(head + filler * (size // len(filler)) + tail)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", FORMS)
def test_a_row_is_read_up_to_the_limit(row_of, name):
    assert len(list(read_records(row_of(name, LIMIT - 20), ["a"]))) == 1
    with pytest.raises(InputError, match="the row is over"):
        list(read_records(row_of(name, LIMIT + 20), ["a"]))


@pytest.mark.parametrize("name", FORMS)
def test_a_row_far_past_the_limit_is_refused_without_being_held(row_of, name):
    file = row_of(name, 1000 * LIMIT)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="the row is over"):
            list(read_records(file, ["a"]))
        assert tracemalloc.get_traced_memory()[1] < 100 * LIMIT
    finally:
        tracemalloc.stop()


@pytest.mark.usefixtures("row_of")
def test_the_limit_holds_for_parquet(tmp_path):
    rows = [{"a": "x" * size} for size in (LIMIT - 100, LIMIT - 100, LIMIT + 100)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="row 3: the row is over"):
        list(read_records(tmp_path / "t.parquet"))


@pytest.mark.parametrize("indent", [None, 1])
def test_rows_are_the_same_wherever_reading_pauses(tmp_path, monkeypatch, indent):
    rows = [{"a": [True, None, -1.5e-9, float("-inf")], "é\U0001f600": 'q"\\\n' * 9}] * 3
    (tmp_path / "t.json").write_text(json.dumps(rows, indent=indent))
    for size in range(200, 330):
        monkeypatch.setattr(readers, "MAX_ROW_CHARACTERS", size)
        assert [record.fields for record in read_records(tmp_path / "t.json")] == rows


@pytest.mark.parametrize(("last", "words"), [(b"{oops}", "not valid JSON"), (b"\xe9", "not UTF-8")])
def test_a_fault_far_into_a_file_is_given_its_line(row_of, last, words):
    file = row_of("text.jsonl", 100)
    file.write_bytes(file.read_bytes() * 999 + last + b"\n" + file.read_bytes() * 999)
    with pytest.raises(InputError, match=f":1000: {words}"):
        list(read_records(file))


@pytest.mark.parametrize(
    ("name", "text", "read"),
    [
        ("t.json", lambda n: '{"a":' * n + "1" + "}" * n, lambda path: list(read_records(path))),
        ("t.toml", lambda n: ".".join("a" * n) + " = 1", read_toml),
    ],
    ids=["json", "toml"],
)
def test_nesting_is_limited(tmp_path, name, text, read):
    (tmp_path / name).write_text(text(64))
    assert read(tmp_path / name)
    for depth in (65, 1500):
        (tmp_path / name).write_text(text(depth))
        with pytest.raises(InputError, match="nested more than 64 deep"):
            read(tmp_path / name)


class Entry(BaseModel):
    effect: Literal["NoSchedule"] | None = None


class Lenient(BaseModel):
    trial: int = 1
    entries: list[Entry] = []


def test_keys_and_keywords_may_be_in_any_case_at_any_depth():
    fields = {"Entries": [{"EFFECT": "noschedule"}], "remarks": "mine"}
    assert Record("f", fields).parse(Lenient) == Lenient(entries=[Entry(effect="NoSchedule")])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"trail": 2}, "trail: .*did you mean 'trial'"),
        ({"entries": [{"efect": None}]}, "entries.0: efect: .*did you mean 'effect'"),
        ({"trial": float("nan")}, "trial: .*finite"),
    ],
)
def test_a_slip_is_refused_even_where_other_keys_are_ignored(fields, words):
    with pytest.raises(InputError, match=words):
        Record("f", fields).parse(Lenient)
