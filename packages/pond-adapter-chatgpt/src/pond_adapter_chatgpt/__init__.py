"""Pond adapter for ChatGPT exports."""
