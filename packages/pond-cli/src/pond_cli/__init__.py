"""The pond command."""
