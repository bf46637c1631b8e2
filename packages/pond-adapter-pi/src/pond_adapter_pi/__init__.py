"""Pond adapter for pi."""
