"""A folder down, as Hermes runs the files beside a linked engine's `__init__.py` before that finds `pond_common`."""
