"""Reading sessions and messages, always within the caller's scope."""
