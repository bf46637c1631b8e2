"""Pond adapter for opencode."""
