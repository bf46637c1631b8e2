"""Inputs that are small when packed, or cheap to write, and would take any amount of memory."""

import io
import json
import random
import tracemalloc
import zipfile

import pyarrow as pa
import pytest
import zstandard

from pond_core.adapters import Allowance, dump_json, load_json, unpack_zstd
from pond_core.store.derived import humps, trigrams
from support.sessions import append, conversation, lines, record, restored, said, write_session

MIB = 2**20


def bomb(mebibytes):
    return zstandard.compress(b"a" * MIB) * mebibytes


def chat(name):
    message = {"id": "m", "author": {"role": "user"}, "content": {"content_type": "text", "parts": [f"in {name}"]}}
    return {"id": name, "title": "t", "current_node": "m", "mapping": {"m": {"id": "m", "message": message}}}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as packed:
        for name, data in members.items():
            packed.writestr(name, data)
    return buffer.getvalue()


@pytest.fixture
def low_limit(monkeypatch, no_workers):
    monkeypatch.setattr("pond_core.adapters.unpacking._FREE_BYTES", 4 * MIB)


def test_a_zstd_bomb_is_refused_in_little_memory():
    packer = zstandard.ZstdCompressor().compressobj()
    packed = b"".join(packer.compress(bytes(MIB)) for _ in range(300)) + packer.flush()
    tracemalloc.start()
    try:
        with pytest.raises(OSError, match="limit of 256 MiB"):
            sum(map(len, unpack_zstd(packed)))
        assert tracemalloc.get_traced_memory()[1] < 40 * MIB
    finally:
        tracemalloc.stop()


def test_small_bombs_that_share_an_allowance_count_as_one(low_limit):
    allowance = Allowance()
    assert sum(map(len, unpack_zstd(bomb(3), allowance))) == 3 * MIB
    with pytest.raises(ValueError, match="limit"):
        list(unpack_zstd(bomb(3), allowance))


def test_a_refused_file_is_named_by_every_sync_and_stops_no_other(archive, root, low_limit):
    path = write_session(root, conversation("healthy")).with_name("s2.jsonl.zst")
    path.write_bytes(bomb(5))
    for _ in range(2):
        report = archive.sync()
        assert (report.failed, [(p.path, "limit of 4 MiB" in p.reason) for p in report.problems]) == (
            1,
            [(str(path), True)],
        )
    assert said(archive) == ["healthy"]


@pytest.mark.parametrize("depth", [0, 2])
def test_a_zip_gives_all_but_the_members_past_its_limit(archive, tmp_path, low_limit, depth):
    members = {f"c1/{name}.png": bytes(size * MIB) for name, size in (("huge", 3), ("fine", 2))}
    data = zipped({"conversations.json": json.dumps([chat("c1")])} | members)
    for _ in range(depth):
        data = zipped({"inner.zip": data})
    (path := tmp_path / "export.zip").write_bytes(data)
    report = archive.sync("chatgpt-export", path=path)
    assert [(p.path.rpartition("/")[2], "limit" in p.reason) for p in report.problems] == [("huge.png", True)]
    assert (report.failed, restored(archive, "c1", tmp_path / "out")["c1/files/fine.png"]) == (1, bytes(2 * MIB))


def test_a_zip_whose_method_knows_no_bound_is_refused(archive, tmp_path):
    (path := tmp_path / "export.zip").write_bytes(zipped({"conversations.json": "[]"}, zipfile.ZIP_BZIP2))
    assert ["unpack the ZIP" in problem.reason for problem in archive.sync("chatgpt-export", path=path).problems] == [
        True
    ]


@pytest.mark.slow
def test_an_export_is_read_on_past_a_record_of_millions_of_values(archive, tmp_path):
    crowd = '{"id": "crowd", "mapping": [' + "0," * 12_000_000 + "0]}"
    (path := tmp_path / "conversations.json").write_text(
        f"[{json.dumps(chat('c1'))}, {crowd}, {json.dumps(chat('c2'))}]"
    )
    report = archive.sync("chatgpt-export", path=path)
    assert (report.sessions_added, report.failed) == (2, 1)
    assert "record 2" in report.problems[0].reason and "limit" in report.problems[0].reason


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (lambda: lines(record(1, "x" * 9 * MIB)), "longer than the limit"),
        (lambda: b'{"type": "x", "v": ' + b"[" * 6_000_000 + b"\n", "JSON values"),
    ],
)
def test_a_line_past_a_limit_is_archived_named_and_passed(
    archive, root, tmp_path, monkeypatch, no_workers, line, cause
):
    monkeypatch.setattr("pond_core.adapters.jsonl.MAX_JSON_BYTES", 8 * MIB)
    path = write_session(root, conversation("before") + line() + conversation("after", start=2))
    assert [(problem.line, cause in problem.reason) for problem in archive.sync().problems] == [(2, True)]
    append(path, conversation("later", start=3))
    assert (archive.sync().problems, said(archive)) == ([], ["before", "after", "later"])
    assert list(restored(archive, "s1", tmp_path / "out").values()) == [path.read_bytes()]


def test_thousands_of_torn_and_whole_records_on_one_line_are_recovered(archive, root):
    write_session(root, b"".join(b'{"torn":"' + lines(record(number)).rstrip() for number in range(1500)) + b"\n")
    archive.sync()
    assert said(archive)[-1] == "turn 1499"


def test_a_long_text_is_indexed_a_piece_at_a_time_to_the_same_result(monkeypatch):
    chance = random.Random(1)
    words = ["parseHTTPReply", "plain", "é", "aB" * 50, "getValue" * 8, "x" * 90 + "setValue", "\n", "toJson"]
    texts = pa.array([" ".join(chance.choices(words, k=count)) for count in (0, 3, 400, 1, 90, 0)])
    whole = trigrams.signatures(texts), humps.with_humps(texts)
    for size in (7, 100, 1000):
        monkeypatch.setattr(trigrams, "_LONG", size)
        monkeypatch.setattr(humps, "_STRETCH", size)
        assert (trigrams.signatures(texts), humps.with_humps(texts)) == whole


@pytest.mark.parametrize("number", [2**63, 2**64, -(2**63) - 1, 10**19 - 1, -(10**19), 10**40 + 1])
def test_an_integer_of_any_size_keeps_every_digit(number):
    assert load_json(dump_json({"amount": [number]})) == {"amount": [number]}
    assert type(load_json(str(number))) is int


@pytest.mark.parametrize("depth", [250, 900, 1100, 5000, 300_000])
def test_json_of_any_depth_is_archived_and_read(archive, root, tmp_path, depth):
    deep = lines(record(0, "an aardvark", extra="HERE")).replace(b'"HERE"', b"[" * depth + b'"core"' + b"]" * depth)
    write_session(root, data := deep + conversation("a bandicoot", start=1))

    assert archive.sync().failed == 0
    assert said(archive) == ["an aardvark", "a bandicoot"]
    assert list(restored(archive, "s1", tmp_path / "out").values()) == [data]


@pytest.mark.parametrize(
    "number", ["0.00005", "-0.0000012", "1e-7", "2.5e-10", "1e+21", "3.0", "0.25", pytest.param("7" * 5000, id="long")]
)
def test_a_number_in_a_tool_call_is_found_as_the_client_spelled_it(archive, root, number):
    call = {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "t", "name": "Tune", "input": {"rate": "HERE"}}],
    }
    write_session(root, lines(record(0), record(1, message=call)).replace(b'"HERE"', number.encode()))
    archive.sync()

    assert archive.sql("SELECT text FROM parts WHERE type = 'tool_call'").to_pylist() == [{"text": number}]
    assert archive.search(number[:50], mode="exact", within="tools").sessions
