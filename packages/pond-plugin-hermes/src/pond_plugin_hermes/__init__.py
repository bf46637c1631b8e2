"""Plugins for Hermes Agent. Each subfolder is one, whole: it uses only the standard library and relative imports."""
