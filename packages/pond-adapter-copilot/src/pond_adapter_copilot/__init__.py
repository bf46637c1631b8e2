"""Pond adapter for GitHub Copilot CLI."""
