"""Asking the adapters what there is, without reading it."""

from collections.abc import Iterable, Mapping

import xxhash
from attrs import Factory, define, frozen

from pond_core.adapters.protocol import Adapter, Skipped, Source
from pond_core.model.events import Problem
from pond_core.model.json import dump_json
from pond_core.sync.idle import RootSummary
from pond_core.sync.roots import Root


@frozen(eq=False)
class Found:
    """A source as it stands. `fingerprint` covers all that discovery says of it. The user `named` its root."""

    adapter: Adapter
    source: Source
    fingerprint: str
    named: bool = False

    @property
    def state(self) -> str:
        return source_state(self.adapter.version, self.fingerprint)


@define
class Survey:
    """`roots` sums up each fingerprinted root; the sources of `unchanged` ones were not listed again.

    `barren` are the named roots that hold no source.
    """

    found: list[Found] = Factory(list)
    skipped: list[Skipped] = Factory(list)
    failures: list[Problem] = Factory(list)
    roots: dict[str, RootSummary] = Factory(dict)
    unchanged: int = 0
    barren: list[Root] = Factory(list)


def source_state(adapter_version: int, fingerprint: str) -> str:
    return f"{adapter_version}:{fingerprint}"


def state_hash(*facts: object) -> str:
    return xxhash.xxh3_128_hexdigest(dump_json(facts))


def survey(roots: Iterable[Root], known_roots: Mapping[str, RootSummary]) -> Survey:
    result = Survey()
    for root in roots:
        try:
            if root.path.exists():
                before = len(result.found) + result.unchanged
                _survey_root(root, known_roots, result)
                if root.named and len(result.found) + result.unchanged == before:
                    result.barren.append(root)
            elif root.named:
                result.failures.append(Problem("the configured root does not exist", path=str(root.path)))
        except Exception as error:
            reason = f"the {root.adapter.name} adapter could not list it: {type(error).__name__}: {error}"
            result.failures.append(Problem(reason, path=str(root.path)))
    result.found = list({(f.adapter.name, f.source.key, f.source.path): f for f in result.found}.values())
    return result


def _survey_root(root: Root, known_roots: Mapping[str, RootSummary], result: Survey) -> None:
    adapter = root.adapter
    fingerprint = getattr(adapter, "fingerprint", None)
    state = state_hash(adapter.name, adapter.version, str(root.path), fingerprint(root.path)) if fingerprint else ""
    if state in known_roots:
        result.roots[state] = summary = known_roots[state]
        result.unchanged += summary["sources"]
        result.skipped += (Skipped(str(root.path), reason) for reason in summary["skipped"])
        return
    found, skipped, failures = len(result.found), len(result.skipped), len(result.failures)
    for item in adapter.discover(root.path):
        if isinstance(item, Source):
            facts = (adapter.name, item.key, str(item.path), item.name, item.fingerprint, item.context)
            result.found.append(Found(adapter, item, state_hash(*facts), root.named))
        elif isinstance(item, Skipped):
            result.skipped.append(item)
        else:
            result.failures.append(Problem(item.reason, item.line, item.path or str(root.path)))
    if state and failures == len(result.failures):
        reasons = [item.reason for item in result.skipped[skipped:]]
        result.roots[state] = RootSummary(sources=len(result.found) - found, skipped=reasons)
