"""Pond adapter for Claude Code and Claude.ai exports."""
