"""What Pond has archived of a client but cannot read."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from pond_core.operations.style import Style, counted, shortlist


@frozen
class UnreadRecords:
    """How many records of one `type` a `version` of the client wrote, if that is known."""

    type: str
    version: str | None
    count: int


@frozen(kw_only=True)
class ClientDrift:
    """`without_conversation` counts the sources that have bytes but yield none.

    `paths` names them, except in the report of a sync that found nothing new.
    """

    source_agent: str
    unread: list[UnreadRecords]
    without_conversation: int
    paths: list[str]


def drift_lines(clients: Sequence[ClientDrift], style: Style) -> Iterator[str]:
    for client in clients:
        if total := sum(each.count for each in client.unread):
            yield style.warning(f"{client.source_agent}: {counted(total, 'record')} archived, but not understood:")
            yield from shortlist([_counted_type(each) for each in client.unread])
        if client.without_conversation:
            sources = counted(client.without_conversation, "source")
            named = ":" if client.paths else f"; see {style.shell('status')}."
            yield style.warning(f"{client.source_agent}: no conversation was found in {sources}{named}")
            yield from shortlist(client.paths)
    if clients:
        yield "Nothing is lost: once an upgraded adapter can read these, the next sync does."


def _counted_type(records: UnreadRecords) -> str:
    return f"{records.count:,} of type {records.type}" + (
        f", from version {records.version}" if records.version else ""
    )
