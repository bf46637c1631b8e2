"""Removing sessions and secrets for good."""
