"""Connecting Pond to the user's clients and to their machine's scheduler."""
