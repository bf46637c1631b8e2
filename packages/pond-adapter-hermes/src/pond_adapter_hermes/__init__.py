"""Pond adapter for Hermes Agent."""
