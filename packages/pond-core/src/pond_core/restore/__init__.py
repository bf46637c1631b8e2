"""Giving a session back to a client: its own as the archived bytes, any other as a rendered conversation."""
