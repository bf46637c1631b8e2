"""Checking a store, and mending it."""
