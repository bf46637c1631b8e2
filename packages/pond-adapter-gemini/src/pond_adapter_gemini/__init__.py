"""Pond adapter for Gemini CLI."""
