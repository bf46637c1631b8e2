"""A conversation goes on after an erase or a redaction, and its client still has the text."""

import json
import subprocess
from base64 import b64encode
from urllib.parse import quote

import pytest

from pond_baton import BatonError, CaptureRequest, capture
from pond_plugin_hermes.baton.bridge.tools import Notes
from support.environment import BIN
from support.sessions import events

VALUE = "correct/Horse9&battery7Qx2Lm8"


def handed_off(root, session, text):
    return capture(CaptureRequest(session_id=session, messages=[{"role": "user", "content": text}]), root)


def test_a_redacted_value_stays_out_of_new_handoffs(archive, tmp_path):
    archive.ingest(events("s1", f"log in with {VALUE}"))
    archive.redact(VALUE)
    copies = [VALUE, quote(VALUE, safe=""), b64encode(f"me:{VALUE}".encode()).decode()]
    for number, text in enumerate([*(f"log in with {copy} now" for copy in copies), f"log in with {'x' * 55}{VALUE}"]):
        made = handed_off(tmp_path, f"s{number}", text)
        written = made.brief + made.path.read_text()
        assert "log in with" in made.brief
        assert [copy for copy in copies if copy[:7] in written or copy[-9:] in written] == []

    given = json.dumps({"session_id": "s1", "messages": [{"role": "user", "content": f"log in with {VALUE}"}]})
    done = subprocess.run([BIN / "baton", "capture"], input=given, cwd=tmp_path, capture_output=True, text=True)
    assert f"log in with {'*' * len(VALUE)}" in done.stdout


def test_an_erased_session_gets_no_handoff_until_it_is_lifted(archive, tmp_path):
    archive.ingest(events("s1", "Never touch the zebra"))
    archive.erase("s1")
    with pytest.raises(BatonError, match="was erased"):
        handed_off(tmp_path, "s1", "Never touch the zebra")
    assert not (tmp_path / ".baton").exists()
    archive.lift("s1")
    assert "zebra" in handed_off(tmp_path, "s1", "Never touch the zebra").brief


def test_the_notes_that_an_agent_takes_later_keep_both_out(archive, tmp_path):
    archive.ingest(events("gone", VALUE))
    archive.redact(VALUE)
    archive.erase("gone")
    for session in ("gone", "kept"):
        Notes(tmp_path, session).add({"text": f"use {VALUE}"})
    assert (Notes(tmp_path, "gone").read(), Notes(tmp_path, "kept").read()) == ([], [{"text": f"use {'*' * 29}"}])


def test_the_plan_says_what_becomes_of_each_handoff_and_why(archive, tmp_path):
    archive.ingest(events("s1", "Never touch the zebra"))
    own = handed_off(tmp_path, "s1", "Never touch the zebra")
    heir, other = handed_off(tmp_path, "s2", own.brief), handed_off(tmp_path, "s3", f"log in with {VALUE}")
    plan = archive.erase("s1", dry_run=True).render()
    assert f"of an erased session:\n  {own.path}" in plan
    assert f"began with an erased session's handoff, and repeat it:\n  {heir.path}" in plan
    assert f"stars for a redacted value that they hold:\n  {other.path}" in archive.redact(VALUE, dry_run=True).render()
