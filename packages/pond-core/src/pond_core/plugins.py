"""The installed plugins."""

from pond_core.adapters.registry import BrokenPlugin, Registry

__all__ = ["BrokenPlugin", "Registry"]
