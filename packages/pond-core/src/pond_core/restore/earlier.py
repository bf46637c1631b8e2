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


def source_bytes(source: Source) -> bytes:
    if source.read is not None:
        return source.read()
    with open_unpacked(source.path) as stream:
        return stream.read()


def _messages(adapter: Adapter, path: Path) -> set[tuple[str, str, int]]:
    """Each message's session, id and words, but nothing that a restore may change, such as a time or a folder."""
    originals = (
        Original(key=source.key, name=source.name, stream=io.BytesIO(source_bytes(source)), context=source.context)
        for source in adapter.discover(path)
        if isinstance(source, Source) and source.sidecar_of is None
    )
    return {
        (event.session_id, event.id, hash(tuple(map(part_text, event.parts))))
        for original in originals
        for event in adapter.parse(original)
        if isinstance(event, Message) and event.parts
    }
