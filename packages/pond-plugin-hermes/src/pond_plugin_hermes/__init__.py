"""Pond, Baton and the reflex inside Hermes Agent."""
