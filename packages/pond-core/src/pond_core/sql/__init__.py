"""Read-only SQL over the sessions, messages and parts views."""
