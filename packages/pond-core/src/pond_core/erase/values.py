"""Finding credentials in the originals, and redacting values."""

import hashlib
from collections.abc import Iterator, Sequence

from attrs import Factory, define

from pond_common.secrets import find_secrets
from pond_core.context import Context, Progress
from pond_core.erase.finish import finish_pending
from pond_core.erase.redactor import MIN_BYTES, value_redactor, value_tombstones
from pond_core.erase.reports import RedactReport, SecretFinding, SecretsReport
from pond_core.erase.requests import RedactRequest
from pond_core.erase.scrub import SourceBytes, each_source, find_blanks
from pond_core.erase.structure import structural_values
from pond_core.errors import InvalidRequest, NotFound
from pond_core.store.heads import INGEST
from pond_core.store.tombstones import write_tombstones
from pond_core.store.vault import StoreVault
from pond_core.style import counted
from pond_core.sync.events import IngestAdapter
from pond_core.sync.gate import open_gate
from pond_core.verify.quarantine import quarantine_warnings

_ESCAPES = [
    (b"\\" * depth + code, plain)
    for depth in (4, 2, 1)
    for code, plain in ((b"n", b"\n"), (b"r", b"\r"), (b"t", b"\t"))
]
_ESCAPES += [(b"\\" * depth + b'"', b'"') for depth in (7, 3, 1)]


@define
class _Secret:
    rule: str
    sessions: set[str] = Factory(set)


@define
class _Survey:
    """`structural` values cannot be blanked; each has a session that shows it. `named` sessions have one in a path."""

    occurrences: int = 0
    sessions: set[str] = Factory(set)
    structural: dict[str, str] = Factory(dict)
    named: list[str] = Factory(list)


def list_secrets(context: Context, progress: Progress | None) -> SecretsReport:
    findings = [
        SecretFinding(
            id=_finding_id(context, value), rule=found.rule, masked=_masked(value), session_ids=sorted(found.sessions)
        )
        for value, found in _scan(context, progress).items()
    ]
    return SecretsReport(sorted(findings, key=lambda finding: (finding.session_ids, finding.rule, finding.id)))


def redact(context: Context, request: RedactRequest) -> RedactReport:
    store, stubborn = context.store, set[str]()
    with store.lease():
        open_gate(context, dry_run=request.dry_run)
        values, warnings = _values(context, request), []
        while (found := _survey(context, values)).structural:
            for value, session in found.structural.items():
                harm = f"is part of the format or the id of {session}, and blanking it would break that session"
                if value in request.values or _finding_id(context, value) in request.findings:
                    raise InvalidRequest(f"nothing was redacted: a value {harm}; give a longer one, or erase it")
                warnings.append(f"the finding {_finding_id(context, value)} was left: it {harm}")
            values = [value for value in values if value not in found.structural]
        if values and not request.dry_run:
            write_tombstones(store, (row for value in values for row in value_tombstones(value)))
            stubborn = finish_pending(context, request.progress)
    warnings += (
        f"the original of {name} holds a value in encoded form; only its rows were redacted, so erase it"
        for name in sorted(stubborn)
    )
    if found.named:
        files = counted(len(found.named), "file")
        warnings.append(
            f"a value stays in the path of {files}, such as that of {min(found.named)}; only erase removes it"
        )
    return RedactReport(
        dry_run=request.dry_run,
        values=len(values),
        occurrences=found.occurrences,
        session_ids=sorted(found.sessions | stubborn),
        warnings=warnings + quarantine_warnings(store),
    )


def _survey(context: Context, values: Sequence[str]) -> _Survey:
    found, redactor, vault = _Survey(), value_redactor(values), StoreVault(context.store)
    adapters = {**context.registry().adapters, INGEST: IngestAdapter()}
    for source in each_source(vault, vault.heads() if values else ()):
        head, sessions = source.heads[0], _sessions(source)
        if any(redactor.find(f"{head.path}\0{head.key}".encode())):
            found.named.append(min(sessions, default="no session"))
        if not (count := find_blanks(source, redactor)[1]):
            continue
        found.occurrences += count
        found.sessions |= sessions
        if head.sidecar_of:
            continue
        if head.adapter not in adapters:
            raise InvalidRequest(
                f"sessions of {head.adapter} hold a value and must be parsed again; install its adapter"
            )
        if unjudged := [value for value in values if value not in found.structural]:
            for value in structural_values(source, adapters[head.adapter], unjudged, redactor):
                found.structural[value] = min(sessions, default=head.path)
    return found


def _values(context: Context, request: RedactRequest) -> list[str]:
    if not (request.values or request.findings or request.all_findings):
        raise InvalidRequest("name what to redact: a value, --finding ID or --all")
    if any(len(value.encode(errors="replace")) < MIN_BYTES or not value.strip("* \n") for value in request.values):
        raise InvalidRequest(f"a value to redact needs at least {MIN_BYTES} bytes; a shorter one would blank much else")
    scanned = _scan(context, request.progress) if request.findings or request.all_findings else {}
    found = {_finding_id(context, value): value for value in scanned}
    if unknown := [name for name in request.findings if name not in found]:
        raise NotFound(f"no finding has the id {unknown[0]!r}; `pond secrets` lists them")
    chosen = found.values() if request.all_findings else (found[name] for name in request.findings)
    return list(dict.fromkeys((*request.values, *chosen)))


def _scan(context: Context, progress: Progress | None) -> dict[str, _Secret]:
    """The originals hold everything, sidecar files and earlier revisions too."""
    vault, found = StoreVault(context.store), dict[str, _Secret]()
    heads = vault.heads()
    total = len({head.source for head in heads if head.revisions})
    for number, source in enumerate(each_source(vault, heads)):
        if progress:
            progress("Scanning", number, total)
        for text in _texts(source):
            for finding in find_secrets(text):
                if len(value := text[finding.start : finding.end]) >= MIN_BYTES and "*" * MIN_BYTES not in value:
                    found.setdefault(value, _Secret(finding.rule)).sessions.update(_sessions(source))
    return found


def _texts(source: SourceBytes) -> Iterator[str]:
    """Whole lines, with JSON's commonest escapes undone, so that a value reads as its owner would type it."""
    seen: set[str] = set()
    for blocks in source.chains:
        carry = b""
        for block, data in zip(blocks, source.read(blocks), strict=True):
            text, _, carry = (carry + data + (b"\n" if block is blocks[-1] else b"")).rpartition(b"\n")
            if block.id not in seen or block is blocks[-1]:
                seen.add(block.id)
                for escape, plain in _ESCAPES:
                    text = text.replace(escape, plain)
                yield text.decode(errors="replace")


def _sessions(source: SourceBytes) -> set[str]:
    return {name for head in source.heads for name in (*head.sessions, head.sidecar_of) if name}


def _finding_id(context: Context, value: str) -> str:
    return hashlib.sha256(f"{context.store.id}:{value}".encode()).hexdigest()[:8]


def _masked(value: str) -> str:
    return f"{value[: min(len(value) // 6, 6)]}… ({len(value)} characters)"
