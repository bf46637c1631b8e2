"""Write the sample store of the current format version. Run it once for each version; never replace a released one.

unshare --uts sh -c 'hostname sample && python tests/formats/make_store.py /tmp/sample'
"""

import json
import os
import shutil
import sys
from importlib.resources import files
from pathlib import Path

from pond_core import Archive
from pond_core.store.store import FORMAT_VERSION

HERE = Path(__file__).parent
VIEWS = {
    "sessions": "session_id, source_agent, project, title, message_count, parent_session_id, relation",
    "messages": "session_id, message_id, seq, role, search_text, output_tokens, replayed, superseded",
    "parts": "session_id, message_id, id, type, provenance, tool_name, variant_data",
}


def view_rows(archive):
    return {
        view: sorted(archive.sql(f"SELECT {names} FROM {view}").to_pylist(), key=repr) for view, names in VIEWS.items()
    }


def main(home):
    """The store holds grown, rewritten, ingested, erased and redacted sessions."""
    os.environ["LOGNAME"] = "sample"
    for client, root in (("claude-code", ".claude"), ("codex-cli", ".codex")):
        shutil.copytree(str(files("pond_cli") / "demo" / client), home / root)
    grown, rewritten, erased = sorted(home.glob(".claude/projects/*/*.jsonl"))[:3]
    whole = grown.read_bytes()
    grown.write_bytes(whole[: len(whole) // 2])
    (out := home / "fixture").mkdir()
    with Archive.open(out / "store", env={"HOME": str(home)}) as archive:
        archive.sync()
        grown.write_bytes(whole)
        rewritten.write_bytes(rewritten.read_bytes().replace(b" the ", b" THE ", 1))
        archive.sync()
        keys = {"session_id": "sent", "message_id": "m", "type": "text", "provenance": "conversational"}
        events = [
            {"kind": "session", "data": {"id": "sent", "source_agent": "sample"}},
            {"kind": "message", "data": {"id": "m", "session_id": "sent", "role": "user"}},
            {"kind": "part", "data": keys | {"text": "The password is open-sesame."}},
        ]
        archive.ingest(events)
        archive.erase(erased.stem)
        archive.redact("open-sesame")
        archive.copy(to=out / "backup.pond")
        (out / "expected.json").write_text(json.dumps({"rows": view_rows(archive), "erased": erased.stem}))
    shutil.copytree(home / ".claude", out / "clients" / ".claude")
    shutil.copytree(home / ".codex", out / "clients" / ".codex")
    shutil.make_archive(HERE / f"version-{FORMAT_VERSION}", "xztar", out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
