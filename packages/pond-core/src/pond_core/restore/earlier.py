"""Recognising an earlier restore of a session, although a timestamp in it differs or the client has since gone on."""

import io
import tempfile
from pathlib import Path

from pond_core.adapters.protocol import Adapter, Original, RestoredFile, Source
from pond_core.model.records import Message
from pond_core.model.text import part_text
from pond_core.restore.destination import open_unpacked


def holds_conversation(adapter: Adapter, path: Path, file: RestoredFile) -> bool:
    """Whether the file at `path` has every message of `file`, in the same session, as the adapter reads both."""
    with tempfile.TemporaryDirectory(prefix="pond-") as folder:
        planned = Path(folder, file.name)
        planned.parent.mkdir(parents=True, exist_ok=True)
        planned.write_bytes(file.read())
        try:
            wanted = _messages(adapter, planned)
            return bool(wanted) and wanted <= _messages(adapter, path)
        except Exception:  # whatever the adapter cannot read is not the session
            return False


def _messages(adapter: Adapter, path: Path) -> set[tuple[str, str, int]]:
    found: set[tuple[str, str, int]] = set()
    for source in adapter.discover(path):
        if isinstance(source, Source) and source.sidecar_of is None:
            with io.BytesIO(source.read()) if source.read else open_unpacked(source.path) as stream:
                original = Original(key=source.key, name=source.name, stream=stream, context=source.context)
                found.update(
                    (event.session_id, event.id, hash(tuple(map(part_text, event.parts))))
                    for event in adapter.parse(original)
                    if isinstance(event, Message) and event.parts
                )
    return found
