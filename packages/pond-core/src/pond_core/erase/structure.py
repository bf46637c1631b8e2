"""Telling a value that is text in a source from one that its format is made of, such as a field's name."""

import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from pond_core.adapters.protocol import Adapter, Original
from pond_core.erase.redactor import ValueRedactor
from pond_core.erase.scrub import SourceBytes, without_values
from pond_core.model.parts import Part
from pond_core.model.records import Message, Session
from pond_core.store.heads import Head


def structural_values(
    source: SourceBytes, adapter: Adapter, values: Mapping[str, ValueRedactor], redactor: ValueRedactor
) -> Iterator[str]:
    """The values without which the source would parse to other sessions or messages. `redactor` blanks them all."""
    longest = max(source.chains, key=lambda blocks: sum(block.length for block in blocks))
    head, data = source.heads[0], b"".join(source.read(longest))
    before = _outline(adapter, head, data)

    def breaks(blanking: ValueRedactor) -> bool:
        blanked = without_values(head, blanking), blanking.apply(data)
        return blanked != (head, data) and _outline(adapter, *blanked) != before

    if breaks(redactor):
        yield from (value for value, own in values.items() if breaks(own))


def _outline(adapter: Adapter, head: Head, data: bytes) -> list[object]:
    original = Original(key=head.key, name=head.name, stream=io.BytesIO(data), context=head.revisions[-1].context)
    name = PurePosixPath(head.name)
    outline: list[object] = [name.parts[:-1][:1], name.suffix]  # its client would not find it under others
    with suppress(Exception):  # sync too keeps what came before an adapter's failure
        for event in adapter.parse(original):
            if isinstance(event, Session):
                outline.append(event.id)
            elif isinstance(event, Message):
                outline += (event.role, event.timestamp is None, *(part.type for part in event.parts))
            elif isinstance(event, Part):
                outline.append(event.type)
    return outline
