"""Verifying a store, and probing the place that holds it."""

from attrs import Factory, evolve, frozen

from pond_core.context import Context, Progress
from pond_core.errors import WriteFailed
from pond_core.style import PLAIN, Style, counted

__all__ = ["VerifyReport"]


@frozen
class Damage:
    place: str
    reason: str


@frozen(kw_only=True)
class VerifyReport:
    """`damage` is what is wrong now, or was lost for good. `repairs` says what was done about the rest."""

    sessions: int
    messages: int
    original_bytes: int
    damage: list[Damage]
    repairs: list[str] = Factory(list)

    def render(self, style: Style = PLAIN) -> str:
        lines = [f"Repair {step}." for step in self.repairs]
        if not self.damage:
            held = f"{counted(self.sessions, 'session')}, {counted(self.messages, 'message')}"
            return "\n".join(
                [*lines, style.strong(f"Sound: {held} and {self.original_bytes / 1e6:,.1f} MB of originals.")]
            )
        lines.append(style.warning(f"Damage in {counted(len(self.damage), 'place')}:"))
        lines += (f"  {damage.place}: {damage.reason}" for damage in self.damage)
        return "\n".join(lines if self.repairs else [*lines, f"To mend it: {style.command('verify', repair=True)}"])


@frozen(kw_only=True)
class VerifyRequest:
    """Read everything, and check hashes and references. `repair` moves damaged files aside and rebuilds the rows."""

    repair: bool = False
    progress: Progress | None = None

    def _run(self, context: Context) -> VerifyReport:
        from pond_core.verify.check import check
        from pond_core.verify.repair import repair

        context.require_operator("verify")
        if not (report := check(context.store, self.progress)).damage:
            return report
        with context.store.lease():  # a writer at work can look like damage
            if not (report := check(context.store, self.progress)).damage or not self.repair:
                return report
            try:
                repairs, lost = repair(context, self.progress)
            except OSError as error:
                raise WriteFailed(f"the repair stopped: {error.strerror or error}; run it again") from error
            report = check(context.store, self.progress)
        return evolve(report, damage=report.damage + lost, repairs=repairs)
