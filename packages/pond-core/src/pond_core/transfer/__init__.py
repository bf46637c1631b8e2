"""Copying between stores, backup files and JSON lines."""
