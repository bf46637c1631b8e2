import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pond_core import InvalidRequest
from pond_core.erase.redactor import redactor_for, value_tombstones
from pond_core.store.tombstones import Tombstones
from pond_core.sync import capture
from support.environment import pond, pond_json
from support.sessions import append, conversation, events, lines, record, restored, said, table, write_session
from support.traces import files_holding, index_files

SECRET = "qvxplorbnat7"
TOKEN = "ghp_" + "R8x2Lq9Vt4Zw7Nb1Kd5Hs3Jm6Pc0Yf8Ag2Ue"


def test_a_value_is_blanked_everywhere_and_stays_out(archive, root, tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "BLOCK_BYTES", 7)  # every occurrence lies across blocks
    path = write_session(
        root, conversation(f"the key is {SECRET}.", "noted") + lines({"type": "x", "env": {"K": SECRET}})
    )
    sidecar = path.parent / "s1" / "tool-results" / "out.txt"
    sidecar.parent.mkdir(parents=True)
    sidecar.write_text(f"K={SECRET}")
    other = write_session(root, conversation("clean", session="s2"), "s2")
    archive.sync()
    archive.ingest(events("s3", f"sent {SECRET}"))
    ids, indexes = [message.id for message in archive.transcript("s1").messages], index_files(archive.location)

    assert archive.redact(SECRET, dry_run=True).occurrences == 4
    assert files_holding(archive.location, SECRET)
    assert archive.redact(SECRET).session_ids == ["s1", "s3"]
    assert [message.id for message in archive.transcript("s1").messages] == ids

    append(path, conversation(f"again {SECRET}", start=3))
    assert archive.sync(verify=True).messages_added == 1
    archive.ingest(events("s4", SECRET))
    assert said(archive) == ["the key is ************.", "noted", "again ************"]
    assert files_holding(archive.location, SECRET) == []
    assert not indexes & index_files(archive.location)
    assert archive.verify().damage == []

    expected = [file.read_bytes().replace(SECRET.encode(), b"*" * 12) for file in (path, sidecar)]
    assert sorted(restored(archive, "s1", tmp_path / "one").values()) == sorted(expected)
    assert archive.resume("s1", out_dir=tmp_path / "one").sessions[0].redacted
    assert list(restored(archive, "s2", tmp_path / "two").values()) == [other.read_bytes()]


@settings(max_examples=200)
@given(
    value=st.text('ab"\\/\né<😀nu0', min_size=6, max_size=12).map(lambda text: f"{text}zq"),
    before=st.text('\\\n"é ', max_size=3),
    only_ascii=st.booleans(),
    nested=st.booleans(),
)
def test_escaped_spellings_are_blanked_and_the_record_stays_json(value, before, only_ascii, nested):
    text = json.dumps(before + value, ensure_ascii=only_ascii) if nested else before + value
    line = json.dumps({"text": text}, ensure_ascii=only_ascii).encode()
    blanked = redactor_for(Tombstones.of(value_tombstones(value)), None).apply(line)
    assert len(blanked) == len(line)
    assert "zq" not in json.loads(blanked)["text"]


def test_a_value_that_would_blank_much_else_is_refused(archive):
    with pytest.raises(InvalidRequest, match="at least 6"):
        archive.redact("type")


def test_findings_are_listed_masked_and_can_be_redacted(root, home):
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": f"ok\n{TOKEN}\n"}]}
    write_session(root, lines(record(0), record(1, message=result)))
    pond("sync")
    listed = pond("secrets", "--format", "json").stdout
    [finding] = json.loads(listed)["findings"]
    assert finding["session_ids"] == ["s1"]
    assert TOKEN[8:] not in listed

    assert pond_json("redact", "--finding", finding["id"], "--yes")["occurrences"] == 1
    assert files_holding(home / ".local/share/pond", TOKEN[4:]) == []


def test_a_value_that_the_format_is_made_of_is_refused(archive, root):
    write_session(root, conversation("the password is content"))
    archive.sync()
    with pytest.raises(InvalidRequest, match="would break"):
        archive.redact(["content", "password"])
    assert said(archive) == ["the password is content"]


def test_a_short_value_leaves_the_stores_own_hashes_alone(archive, root):
    write_session(root, conversation("one"))
    archive.sync()
    [block] = table(archive, "originals").to_table().to_pylist()
    archive.redact([block["digest"][:6], block["source"][:6]], everywhere=True)
    assert (archive.verify().damage, archive.sync(verify=True).archived) == ([], 0)
