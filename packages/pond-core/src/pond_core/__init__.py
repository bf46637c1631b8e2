"""Pond's model, store, sync, search and restore."""
