"""Failures that search can recover from."""

from pond_core.errors import InvalidRequest


class ModelUnavailable(InvalidRequest):
    """The embedding model cannot be fetched or loaded."""
