"""Plugins for Hermes Agent. Each subfolder is one, and uses only the standard library and `pond_common`."""
