"""Telling a value that is text in a source from one that its format is made of, such as a field's name."""

import io
from collections.abc import Collection, Iterator
from contextlib import suppress

from pond_core.adapters.protocol import Adapter, Original
from pond_core.erase.redactor import ValueRedactor, value_redactor
from pond_core.erase.scrub import SourceBytes
from pond_core.model.parts import Part
from pond_core.model.records import Message, Session
from pond_core.store.heads import Head


def structural_values(
    source: SourceBytes, adapter: Adapter, values: Collection[str], redactor: ValueRedactor
) -> Iterator[str]:
    """The values without which the source would parse to other sessions or messages. `redactor` blanks them all."""
    longest = max(source.chains, key=lambda blocks: sum(block.length for block in blocks))
    head, data = source.heads[0], b"".join(source.read(longest))
    before = _outline(adapter, head, data)
    if _outline(adapter, head, redactor.apply(data)) != before:
        for value in values:
            if (blanked := value_redactor([value]).apply(data)) != data and _outline(adapter, head, blanked) != before:
                yield value


def _outline(adapter: Adapter, head: Head, data: bytes) -> list[object]:
    original = Original(key=head.key, name=head.name, stream=io.BytesIO(data), context=head.revisions[-1].context)
    outline: list[object] = []
    with suppress(Exception):  # sync too keeps what came before an adapter's failure
        for event in adapter.parse(original):
            if isinstance(event, Session):
                outline.append(event.id)
            elif isinstance(event, Message):
                outline += (event.role, event.timestamp is None, *(part.type for part in event.parts))
            elif isinstance(event, Part):
                outline.append(event.type)
    return outline
