"""The sample corpus as one store, and the model-labelled questions about it."""

import argparse
import shutil
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pond_core import Archive, Config
from pond_core.config import EmbeddingsConfig

LABELS = Path(__file__).parent / "labels"
ADAPTERS = {"codex": "codex-cli", "pi": "pi-coding-agent"}
"""Where a corpus folder is not named as its adapter is."""


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder of <client>/<source>/ roots")
    parser.add_argument("--store", type=Path, help="keep the store here, and use it as it is if it exists")
    parser.add_argument("--misses", action="store_true", help="list what was answered wrongly")
    return parser


@contextmanager
def corpus_archive(corpus: Path, store: Path | None, *, embeddings: bool = False) -> Iterator[Archive]:
    config = Config(embeddings=EmbeddingsConfig(enabled=embeddings))
    with tempfile.TemporaryDirectory() as scratch:
        is_new = store is None or not store.exists()
        with Archive.open(store or Path(scratch, "store"), config=config) as archive:
            for root in sorted(corpus.glob("*/*/")) if is_new else ():
                if root.is_dir() and (client := root.parent.name) != "licenses":
                    copy = shutil.copytree(root, Path(scratch, client, root.name))  # SQLite writes beside its files
                    archive.sync(ADAPTERS.get(client, client), path=copy, embed=False)
            archive.optimize()
            yield archive


def labels(name: str) -> dict[str, Any]:
    return tomllib.loads((LABELS / f"{name}.toml").read_text(encoding="utf-8"))


def is_gold(session_id: str, gold: list[str]) -> bool:
    """Labels give the start of an id."""
    return session_id.startswith(tuple(gold))
