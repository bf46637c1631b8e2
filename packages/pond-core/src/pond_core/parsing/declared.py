"""The fields of a client's records that its adapter declares as scaffolding or duplicates."""

import re

from pond_core.adapters.protocol import Adapter
from pond_core.model.parts import JsonObject

_TYPE = re.compile(r"[\w./-]{1,60}")


def field_path(path: str, holder: JsonObject, key: str) -> str:
    """The path of a field of the object at `path`."""
    kind = holder.get("type")
    path += f"({kind})" if isinstance(kind, str) and _TYPE.fullmatch(kind) else ""
    return f"{path}.{key}" if path else key


def declared_fields(adapter: Adapter | None) -> re.Pattern[str]:
    """Matches the paths at and below the declared fields. A pattern need not give the types."""
    any_type = r"(?:\([^)]*\))?"

    def expression(pattern: str) -> str:
        steps = (re.escape(step).replace(r"\*", ".*") + any_type for step in re.split(r"\.(?![^(]*\))", pattern))
        return r"(?:\([^)]*\)\.)?" + r"\.".join(steps) + r"(?:\.|\Z)"

    patterns = (*getattr(adapter, "scaffolding", ()), *getattr(adapter, "duplicates", ()))
    return re.compile("|".join(map(expression, patterns)) or "(?!)", re.DOTALL)
