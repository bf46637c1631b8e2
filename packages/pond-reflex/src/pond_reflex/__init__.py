"""Recall before the model answers."""
