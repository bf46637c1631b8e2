"""Pond adapter for Cursor."""
