"""What passes between the process that writes the store and those that parse."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import pyarrow as pa
from attrs import Factory, define, frozen

from pond_core.adapters.protocol import Adapter, Source
from pond_core.model.events import Problem, Retract, SessionUpdate
from pond_core.model.parts import Json, JsonObject
from pond_core.model.records import Session
from pond_core.store.heads import Head, Revision
from pond_core.store.originals import Block, Redactor


@frozen
class ClientBytes:
    """Read a client's source. `own` is the chain last archived from this copy, `others` those of other copies."""

    source: Source
    own: Sequence[Block] | None
    others: Sequence[Sequence[Block]]
    verify: bool


@frozen
class NewBytes:
    """Add these bytes to the head's latest revision."""

    data: bytes


@frozen
class ArchivedBytes:
    """Parse one archived revision again. After the `last` of a head's revisions, the head is written."""

    frames: Sequence[tuple[Block, bytes]]
    last: bool


@frozen(kw_only=True)
class Job:
    """One source to bring up to date. `head` is the stored one, with the source's present name and fingerprint.

    Its `checkpoint` is None unless parsing may go on from there.
    """

    number: int
    adapter: Adapter
    head: Head
    context: JsonObject
    input: ClientBytes | NewBytes | ArchivedBytes
    size: int
    settled: bool = False
    """The stored rows are what this adapter and context make of the archived bytes."""
    redactor: Redactor | None = None
    labels_only: bool = False
    """Only what the bytes say of their sessions is wanted: no blocks and no messages."""
    may_be_erased: bool = False
    """Only parsing can tell that the bytes are not those of an erased session."""
    unparsed: str | None = None
    """How the adapter failed on these bytes, which are therefore only archived."""

    @classmethod
    def again(cls, number: int, adapter: Adapter, head: Head, revision: Revision, given: ArchivedBytes) -> "Job":
        return cls(number=number, adapter=adapter, head=head, context=revision.context, input=given, size=revision.size)


@frozen
class Opening:
    """The start of a session's first prompt."""

    session_id: str
    text: str


Step: TypeAlias = Session | SessionUpdate | Retract | Opening | range
"""Events in source order. A range stands for rows of the chunk's messages."""


@frozen(kw_only=True)
class Outcome:
    """How a job ended. `complete` says that the adapter reached the end of the bytes; `failure` that none are kept."""

    change: Literal["none", "appended", "rewritten"] = "none"
    tip: str | None = None
    size: int = 0
    seal: str | None = None
    parsed: bool = False
    complete: bool = False
    checkpoint: Json = None
    failure: str | None = None


@define(kw_only=True)
class Piece:
    """A job's share of a chunk. `whole` says that parsing began at the source's first byte. The last has an outcome."""

    job: int
    whole: bool = False
    blocks: list[tuple[Block, bytes]] = Factory(list)
    steps: list[Step] = Factory(list)
    problems: list[Problem] = Factory(list)
    outcome: Outcome | None = None


@frozen
class Chunk:
    """A few megabytes of work. `tables` holds rows by table name; all but messages name their message by `row`."""

    pieces: list[Piece]
    tables: dict[str, pa.Table]
    source_bytes: int
