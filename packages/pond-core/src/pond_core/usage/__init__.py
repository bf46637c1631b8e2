"""Tokens, cost and activity."""
