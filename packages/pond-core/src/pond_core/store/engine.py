"""Lance, loaded with Pond's settings. The host's environment is as it was afterwards.

Lance takes these from the environment only, and reads each once. Without them it warns on stderr of routine things, and
leaves two cores to I/O, which on a small machine means that it compresses and indexes on one.
"""

import os

_SETTINGS = {"LANCE_LOG": "error", "LANCE_IO_CORE_RESERVATION": "0"}
_added = {name: value for name, value in _SETTINGS.items() if name not in os.environ}
os.environ.update(_added)
try:
    import lance
    import lance.file
    import lance.fragment
    import lance.query
    import pyarrow as pa

    lance.write_dataset(pa.table({"n": [0]}), "memory://settings")  # it counts its cores when it first encodes
finally:
    for _name in _added:
        del os.environ[_name]

__all__ = ["lance"]
