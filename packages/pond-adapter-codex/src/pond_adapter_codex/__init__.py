"""Pond adapter for Codex."""
