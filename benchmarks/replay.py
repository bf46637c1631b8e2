"""The corpus's real prompts, sent in time order through the real hook, with the archive as it was at each.

    python benchmarks/replay.py CORPUS OUT [--store FOLDER] [--hindsight]

Each prompt that got pointers is written to the file OUT with them, for someone to judge. A prompt in a folder that had
no earlier session can get none, and is counted but not sent. Sources whose prompts were scripted are left out, as
are the shell commands that a user ran with `!`, which ask nothing of the model. With --hindsight, the archive has
all the other sessions from the start, later ones too, which gives more pointers to judge.
"""

import argparse
import json
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from hooked import MODELS, POINTER, hook_on
from labelled import ADAPTERS, corpus_archive
from pond_core import Archive, Config
from pond_core.config import EmbeddingsConfig

SCRIPTED = ("Irrlicht", "mock-model", "pond")
PROMPTS = """SELECT m.session_id, m.project, m.timestamp, m.search_text FROM messages m
    WHERE m.role = 'user' AND m.search_text IS NOT NULL AND m.project IS NOT NULL AND m.timestamp IS NOT NULL
    AND NOT m.replayed AND m.source_agent NOT LIKE '%/%' AND m.search_text NOT LIKE '! %' ORDER BY m.timestamp"""


def timed_lines(file: Path) -> Iterator[tuple[datetime, bytes]]:
    time = datetime.min.replace(tzinfo=UTC)
    for line in file.read_bytes().splitlines(keepends=True):
        with suppress(ValueError, KeyError, TypeError):
            time = max(time, datetime.fromisoformat(json.loads(line)["timestamp"]))
        yield time, line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder of <client>/<source>/ roots")
    parser.add_argument("out", type=Path)
    parser.add_argument("--hindsight", action="store_true")
    with tempfile.TemporaryDirectory() as scratch:
        parser.add_argument("--store", type=Path, default=Path(scratch, "whole"), help="a store of the whole corpus")
        arguments = parser.parse_args()
        roots = [root for name in ADAPTERS for root in arguments.corpus.glob(f"{name}/*/") if root.name not in SCRIPTED]
        files = {(root, file): deque(timed_lines(file)) for root in roots for file in root.rglob("*.jsonl")}
        openings = b"".join(file.name.encode() + file.read_bytes()[:2000] for _, file in files)
        with corpus_archive(arguments, embeddings=arguments.hindsight) as whole:
            prompts = [row for row in whole.sql(PROMPTS).to_pylist() if row["session_id"].encode() in openings]

        def catch_up(archive: Archive, now: datetime) -> None:
            grown = set()
            for (root, file), lines in files.items():
                if lines and lines[0][0] < now:
                    copy = Path(scratch, file.relative_to(arguments.corpus))
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    with copy.open("ab") as written:
                        while lines and lines[0][0] < now:
                            written.write(lines.popleft()[1])
                    grown.add(root.relative_to(arguments.corpus))
            for root in grown:
                archive.sync(ADAPTERS[root.parent.name], path=Path(scratch, root))

        seen: dict[str, set[str]] = {}
        blocks, sent, store = [], 0, arguments.store if arguments.hindsight else Path(scratch, "store")
        config, env = Config(embeddings=EmbeddingsConfig(enabled=True)), {"HOME": scratch} | MODELS
        with Archive.open(store, config=config, env=env) as archive, hook_on(store, embeddings=True) as ask:
            for prompt in prompts:
                seen.setdefault(prompt["project"], set()).add(prompt["session_id"])
                if arguments.hindsight or len(seen[prompt["project"]]) > 1:
                    if not arguments.hindsight:
                        catch_up(archive, prompt["timestamp"])
                    sent += 1
                    if block := ask(prompt["search_text"], prompt["project"], prompt["session_id"]):
                        blocks.append(f"## {prompt['session_id']}\n{prompt['search_text'][:600]}\n\n{block}\n\n")
    arguments.out.write_text("".join(blocks), encoding="utf-8")
    pointers = len(POINTER.findall("".join(blocks)))
    print(f"{len(prompts)} prompts, {sent} sent; {len(blocks)} got {pointers} pointers")


if __name__ == "__main__":
    main()
