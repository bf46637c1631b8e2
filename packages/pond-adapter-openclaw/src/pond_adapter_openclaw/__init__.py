"""Pond adapter for OpenClaw."""
