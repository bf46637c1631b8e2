"""Jobs in, chunks out: the part of a sync that needs no store, and so runs on any core or machine."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

from pond_core.adapters.protocol import Original
from pond_core.isolation import step
from pond_core.model.events import Checkpoint, Event, Problem, Retract, SessionUpdate, Unread
from pond_core.model.json import json_copy
from pond_core.model.parts import Json, Part
from pond_core.model.records import PREVIEW_CHARACTERS, Message, Session
from pond_core.model.text import BARE_COMMAND, typed_text
from pond_core.model.validator import Refusal, Validator
from pond_core.parsing.action_rows import ActionRows
from pond_core.parsing.capture import Capture, SourceUnreadable
from pond_core.parsing.drift import Drift
from pond_core.parsing.encode import Encoder
from pond_core.parsing.jobs import ArchivedBytes, Chunk, ClientBytes, Job, Opening, Outcome, Piece
from pond_core.parsing.sources import open_source
from pond_core.store.heads import FINDINGS, INGEST, adapters_context
from pond_core.store.originals import Block

Labelled = TypeVar("Labelled", Session, SessionUpdate)

CHUNK_BYTES = 8 * 2**20

_MAX_PROBLEMS = 1000  # of one source
_NO_DRIFT = {"unread": [], "seen": ["conversation"]}  # for a checkpoint that Pond 0.1 wrote


def convert(jobs: Iterable[Job]) -> Iterator[Chunk]:
    """Archive and parse sources, in order and in bounded memory."""
    output = _Output()
    for job in jobs:
        output.begin(job)
        is_split = False
        for _ in _run(job, output):
            is_split = True
            yield output.flush()
        # If the next job ends the process, those in the chunk are done again, so none may have been half sent.
        if is_split or output.is_full():
            step(None, output.encoder.bytes)
            yield output.flush()
    if output.pieces:
        step(None, output.encoder.bytes)
        yield output.flush()


class _Output:
    """The chunk being filled."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self.encoder = Encoder()
        self._block_bytes = 0

    def begin(self, job: Job) -> None:
        self.pieces.append(Piece(job=job.number))

    def add_block(self, block: Block, frame: bytes) -> None:
        self.pieces[-1].blocks.append((block, frame))
        self._block_bytes += block.length

    def is_full(self) -> bool:
        return self.encoder.bytes >= CHUNK_BYTES or self._block_bytes >= CHUNK_BYTES

    def flush(self) -> Chunk:
        chunk = Chunk(self.pieces, self.encoder.tables(), self._block_bytes or self.encoder.bytes)
        last = self.pieces[-1]
        self.pieces = [] if last.outcome else [Piece(job=last.job, whole=last.whole)]
        self.encoder, self._block_bytes = Encoder(), 0
        return chunk


def _run(job: Job, output: _Output) -> Iterator[None]:
    """Do one job, pausing whenever the chunk is full."""
    capture = None
    step((job.number, "read"), job.size)
    try:
        with ExitStack() as stack:
            file = stack.enter_context(open_source(job.input.source)) if isinstance(job.input, ClientBytes) else None
            capture = Capture(job, file, (lambda *_: None) if job.labels_only else output.add_block)
            parse = _Parse(job, output, resumed=capture.start > 0)
            wanted = capture.change != "none" or not job.settled or isinstance(job.input, ArchivedBytes)
            if wanted and job.head.sidecar_of is None:
                output.pieces[-1].whole = capture.start == 0
                step((job.number, "parse"), capture.length - capture.start, pure=not job.unparsed)
                yield from parse.run(capture)
            if wanted and not job.labels_only:
                yield from (None for _ in capture.finish() if output.is_full())
    except (Exception, SystemExit) as error:
        cause = capture.failure if capture and capture.failure else error
        reason = getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
        if isinstance(cause, SystemExit):
            reason = f"the {job.adapter.name} adapter raised SystemExit: {cause}"
        output.pieces[-1].outcome = Outcome(failure=f"cannot read: {reason}")
    else:
        output.pieces[-1].outcome = Outcome(
            change=capture.change,
            tip=capture.tip,
            size=capture.size,
            seal=capture.seal,
            parsed=wanted,
            complete=parse.complete,
            checkpoint=parse.with_findings(),
        )


class _Parse:
    """One call of an adapter's `parse`, with its events validated and encoded."""

    def __init__(self, job: Job, output: _Output, *, resumed: bool) -> None:
        self._job, self._output = job, output
        self.checkpoint: Json = job.head.checkpoint if resumed else None
        self.complete = False
        self._validator = Validator(self.checkpoint["sessions"] if self.checkpoint else ())
        self._open_calls: dict[str, list[Any]] = dict(self.checkpoint["calls"]) if self.checkpoint else {}
        self._projects: set[str] = set(self.checkpoint.get("projects", ()) if self.checkpoint else ())
        self._message: Message | None = None
        self._opened: set[str] = set()
        self._problems = 0
        self._drift = Drift.of(job.adapter, state=self.checkpoint and self.checkpoint.get("drift", _NO_DRIFT))
        self._has_bytes = False
        self._failure: str | None = None
        self._actions = ActionRows(job.adapter, self._report)

    def with_findings(self) -> Json:
        """The checkpoint, with what was not understood. One at offset 0 is never resumed from."""
        kept = {name: value for name, value in (self.checkpoint or {}).items() if name != FINDINGS}
        if self._failure and self._job.head.adapter != INGEST:
            findings = {"unread": self._drift.state()["unread"], "mute": False, "failure": self._failure}
            return (kept or {"offset": 0}) | {FINDINGS: findings}
        is_begun = kept.get("offset") == 0 and not (self._drift.seen or self._drift.unread)  # half of a first line
        if (
            self._has_bytes
            and not is_begun
            and self._job.head.adapter != INGEST
            and (findings := self._drift.findings())
        ):
            return (kept or {"offset": 0}) | {FINDINGS: findings}
        return kept or None

    def run(self, capture: Capture) -> Iterator[None]:
        head = self._job.head
        context = adapters_context(self._job.context)
        stream = capture.stream()
        self._has_bytes = bool(capture.start or stream.peek().strip())
        if self._job.unparsed:
            self._failure = self._job.unparsed
            self._report(Problem(f"archived, but not read: {self._job.unparsed}; `pond rebuild` tries again"))
            return
        original = Original(key=head.key, name=head.name, stream=stream, offset=capture.start, context=context)
        try:
            for event in self._job.adapter.parse(original, self.checkpoint and json_copy(self.checkpoint["state"])):
                try:
                    self._take(event)
                except Refusal as refusal:
                    self._report(Problem(f"the adapter made an invalid {type(event).__name__}: {refusal}"))
                if self._output.is_full():
                    yield
            self._close_message()
            self.complete = True
        except SourceUnreadable:
            raise
        except (Exception, SystemExit) as error:
            self._close_message()
            cause = f"{type(error).__name__}: {error} (in the {self._job.adapter.name} adapter)"
            if self._may_be_erased():
                raise RuntimeError(
                    f"{cause}; it is not archived yet, as it could be a session that was erased"
                ) from error
            # The error's message may quote the source, and is not kept.
            self._failure = f"the {self._job.adapter.name} adapter raised {type(error).__name__}"
            self._report(Problem(f"archived, but not read to its end: {cause}"))
        if self._problems > _MAX_PROBLEMS:
            self._output.pieces[-1].problems.append(Problem(f"{self._problems - _MAX_PROBLEMS:,} more problems"))

    def _may_be_erased(self) -> bool:
        """Whether the writer would have nothing to tell that by."""
        job = self._job
        return (job.may_be_erased or job.head.withheld == "erased") and not (
            self._validator.sessions or job.labels_only or isinstance(job.input, ArchivedBytes)
        )

    def _take(self, event: Event) -> None:
        self._drift.note(event)
        if isinstance(event, Unread):
            return
        if isinstance(event, Part):
            self._validator.part(event, self._message)
            assert self._message is not None
            self._message.parts.append(event)
            return
        self._close_message()
        if isinstance(event, Message):
            self._validator.message(event)
            self._message = event
        elif isinstance(event, Problem):
            self._report(event)
        elif isinstance(event, Checkpoint):
            remembered = {"calls": dict(self._open_calls), "sessions": sorted(self._validator.sessions)}
            remembered["projects"] = sorted(self._projects)  # an exclusion that is set later must know where it was
            remembered["drift"] = self._drift.state()
            self.checkpoint = {"offset": event.offset, "state": json_copy(event.state)} | remembered
        elif isinstance(event, Session):
            self._validator.session(_without_senseless_labels(event, event.id))
            self._label(event)
        elif isinstance(event, SessionUpdate):
            self._validator.update(_without_senseless_labels(event, event.session_id))
            self._label(event)
        elif isinstance(event, Retract):
            self._output.pieces[-1].steps.append(event)
        else:
            raise Refusal("invalid_field", "it is no event")

    def _label(self, event: Session | SessionUpdate) -> None:
        self._projects.update([event.project] if event.project else ())
        self._output.pieces[-1].steps.append(event)

    def _close_message(self) -> None:
        message, self._message = self._message, None
        if message is None or self._job.labels_only:
            return
        for part in tuple(message.parts):
            try:
                self._validator.part(part, message)
            except Refusal as refusal:
                message.parts = [other for other in message.parts if other is not part]
                self._report(Problem(f"the adapter made an invalid part of message {message.id}: {refusal}"))
        row, steps = self._output.encoder.rows, self._output.pieces[-1].steps
        said = self._output.encoder.add(message, self._job.head.stamp, self._open_calls, self._actions)
        if steps and type(steps[-1]) is range:
            steps[-1] = range(steps[-1].start, row + 1)
        else:
            steps.append(range(row, row + 1))
        if (
            said
            and message.role == "user"
            and message.session_id not in self._opened
            and (typed := typed_text(message))
            and not BARE_COMMAND.fullmatch(typed)
        ):
            self._opened.add(message.session_id)
            steps.append(Opening(message.session_id, preview_of(typed)))

    def _report(self, problem: Problem) -> None:
        self._problems += 1
        if self._problems <= _MAX_PROBLEMS:
            self._output.pieces[-1].problems.append(problem)


def _without_senseless_labels(event: Labelled, session_id: str) -> Labelled:
    """Refusing a session over a label that its client wrote would keep all of its messages out."""
    if isinstance(event.project, str) and not event.project.strip():
        event.project = None
    if event.parent_session_id == session_id:
        event.parent_session_id = event.parent_message_id = None
    return event


def preview_of(typed: str) -> str:
    return " ".join(typed[: 4 * PREVIEW_CHARACTERS].split())[:PREVIEW_CHARACTERS]
