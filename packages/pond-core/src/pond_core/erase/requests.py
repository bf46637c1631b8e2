"""The operations that take something out of the archive. Only its operator may run them."""

from collections.abc import Iterable
from datetime import date

from attrs import field, frozen

from pond_core.context import Context, Progress
from pond_core.days import as_day
from pond_core.erase.reports import EraseReport, RedactReport, SecretsReport, TombstoneList

__all__ = ["EraseReport", "RedactReport", "SecretsReport", "TombstoneList"]


def _strings(values: str | Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


@frozen
class EraseRequest:
    """Remove sessions and their subagents from every table, index, old version and original, and keep them out.

    Name them by id, or as those at or below `project` that were last active `before` a day on your clock.
    Their handoffs and briefs on this machine go too. The report's `unreached` names whatever may still hold a copy.
    """

    ids: tuple[str, ...] = field(default=(), converter=_strings)
    project: str | None = field(default=None, kw_only=True)
    before: date | None = field(default=None, converter=as_day, kw_only=True)
    include_continuations: bool = field(default=False, kw_only=True)
    dry_run: bool = field(default=False, kw_only=True)
    progress: Progress | None = field(default=None, kw_only=True)

    def _run(self, context: Context) -> EraseReport:
        from pond_core.erase.sessions import erase

        context.require_operator("erase")
        return erase(context, self)


@frozen
class TombstonesRequest:
    """List the erased sessions."""

    def _run(self, context: Context) -> TombstoneList:
        from pond_core.erase.tombstones import list_tombstones

        context.require_operator("listing tombstones")
        return list_tombstones(context)


@frozen
class LiftRequest:
    """Let erased sessions be archived again."""

    ids: tuple[str, ...] = field(converter=_strings)

    def _run(self, context: Context) -> TombstoneList:
        from pond_core.erase.tombstones import lift

        context.require_operator("lifting tombstones")
        return lift(context, self.ids)


@frozen(kw_only=True)
class SecretsRequest:
    """List likely credentials, masked."""

    progress: Progress | None = None

    def _run(self, context: Context) -> SecretsReport:
        from pond_core.erase.values import list_secrets

        context.require_operator("listing secrets")
        return list_secrets(context, self.progress)


@frozen
class RedactRequest:
    """Blank values everywhere, originals included, now and in later syncs. Lengths are kept.

    Give the `values` themselves, the ids of `findings` from `secrets`, or `all_findings`. A finding that is also
    ordinary text, such as `default`, goes only where it stands as a credential. For such a value of your own, say
    which you mean with `everywhere`. The report's `unreached` names whatever may still hold a copy.
    """

    values: tuple[str, ...] = field(default=(), converter=_strings, repr=False)
    findings: tuple[str, ...] = field(default=(), converter=_strings, kw_only=True)
    all_findings: bool = field(default=False, kw_only=True)
    everywhere: bool | None = field(default=None, kw_only=True)
    dry_run: bool = field(default=False, kw_only=True)
    progress: Progress | None = field(default=None, kw_only=True)

    def _run(self, context: Context) -> RedactReport:
        from pond_core.erase.values import redact

        context.require_operator("redact")
        return redact(context, self)
