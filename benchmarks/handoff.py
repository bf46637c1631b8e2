"""What a brief holds of a session, beside the session's last 4,800 characters.

    python benchmarks/handoff.py CORPUS [--store DIR] [--briefs DIR]

Every session of 20 messages or more is handed off. The truth is read apart from Baton: the paths in file tools' calls
that did not fail, and the last thing that the user said. A text holds a file if it has the file's path within the
project, and a request if it has its first 200 characters, whitespace aside.
"""

import argparse
import re
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import pond_baton
from pond_baton_plugin.command import chat_messages
from pond_core import Archive, Text, ToolCall, ToolResult
from pond_core.model.branches import live_branch
from pond_core.model.text import part_text

ADAPTERS = {"codex": "codex-cli", "pi": "pi-coding-agent", "licenses": None}
FILE_TOOL = re.compile(r"(multi|notebook)?_?(edit|write|create|replace|patch)(_file)?(_v2)?|search_replace", re.I)
PATCHED = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ([^\n\\]+)")


def changed_files(branch, project):
    parts = [part for message in branch for part in message.parts]
    worked = {part.call_id for part in parts if isinstance(part, ToolResult) and not part.is_failure}
    paths = set()
    for call in parts:
        if isinstance(call, ToolCall) and call.call_id in worked:
            if FILE_TOOL.fullmatch(call.name or "") and isinstance(call.params, dict):
                paths |= {call.params.get(key) for key in ("file_path", "filePath", "path")}
            if "apply_patch" in f"{call.name} {part_text(call)}":
                paths |= set(PATCHED.findall(part_text(call) or ""))
    return {path.removeprefix(f"{project}/").removeprefix("./") for path in paths if isinstance(path, str)}


def typed(message):
    texts = (part.text for part in message.parts if isinstance(part, Text) and part.provenance == "conversational")
    return " ".join(" ".join(filter(None, texts)).split())


def spelled_out(text):
    """The text with each `folder/{a,b}` written as its paths."""

    def paths(found):
        return ", ".join(found[1] + name for name in found[2].split(","))

    return re.sub(r"(?<=\s)(\S*)\{([^{}\s]*)\}", paths, text)


def measure(transcript, root, totals):
    session, branch = transcript.session, live_branch(transcript.messages)
    request = pond_baton.CaptureRequest(
        session_id=session.id, messages=chat_messages(transcript), cwd=session.project, archived_as=session.id
    )
    started = time.perf_counter()
    made = pond_baton.capture(request, root)
    seconds = time.perf_counter() - started

    tail = "\n".join(filter(None, (part_text(part) for message in branch for part in message.parts)))[-4800:]
    said = [words[:200] for message in branch if message.role == "user" and (words := typed(message))]
    truths = {"changed files": changed_files(branch, session.project), "final requests": said[-1:]}
    truths["first requests"] = said[:1]
    totals.update({"sessions": 1, made.handoff["validation"]["status"]: 1, "within budget": len(made.brief) <= 4800})
    missed = []
    for name, wanted in truths.items():
        totals[name] += len(wanted)
        for holder, text in (("brief", spelled_out(made.brief)), ("tail", tail)):
            lacking = [truth for truth in wanted if truth not in " ".join(text.split())]
            totals[name, holder] += len(wanted) - len(lacking)
            missed += [f"missed among {name}: {truth}" for truth in lacking if holder == "brief"]
    return made.brief, missed, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder of <client>/<source>/ roots")
    parser.add_argument("--store", type=Path, help="keep the store here, to sync only once")
    parser.add_argument("--briefs", type=Path, help="write each brief here, with what it missed")
    options = parser.parse_args()
    totals, times, lengths = Counter(), [], []
    with tempfile.TemporaryDirectory() as scratch, Archive.open(options.store or Path(scratch, "store")) as archive:
        for folder in sorted(options.corpus.glob("*/*/")):
            if adapter := ADAPTERS.get(folder.parent.name, folder.parent.name):
                archive.sync(adapter, path=folder)
        found = archive.sql("SELECT session_id FROM sessions WHERE message_count >= 20 ORDER BY 1")
        for number, session_id in enumerate(found["session_id"].to_pylist()):
            root = Path(tempfile.mkdtemp(dir=scratch))
            brief, missed, seconds = measure(archive.transcript(session_id), root, totals)
            times.append(seconds)
            lengths.append(len(brief))
            if options.briefs:
                options.briefs.mkdir(exist_ok=True)
                (options.briefs / f"{number:03}.md").write_text("\n".join([brief, *missed, ""]))
    print(", ".join(f"{totals[name]} {name}" for name in ("sessions", "pass", "warn", "fail", "within budget")))
    print(f"brief: median {statistics.median(lengths):.0f} characters, longest {max(lengths)}")
    print(f"capture: median {statistics.median(times) * 1000:.0f} ms, slowest {max(times) * 1000:.0f} ms")
    print(f"{'held':16}{'of':>5}{'brief':>8}{'last 4,800':>12}")
    for name in ("changed files", "final requests", "first requests"):
        brief, tail = (totals[name, holder] / totals[name] for holder in ("brief", "tail"))
        print(f"{name:16}{totals[name]:5}{brief:8.1%}{tail:12.1%}")


if __name__ == "__main__":
    main()
