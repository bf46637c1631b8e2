"""Having fewer plugins than are installed, in this process."""

from importlib.metadata import EntryPoints, entry_points


def only(monkeypatch, is_kept):
    kept = EntryPoints(entry for entry in entry_points(group="pond") if is_kept(entry.name))
    monkeypatch.setattr("pond_core.plugins.entry_points", lambda: kept)


def without(monkeypatch, name):
    only(monkeypatch, lambda other: other != name)
