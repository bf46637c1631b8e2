"""The store: Lance tables and a few small files. Only this package imports Lance, and only when it is needed."""

import os

# Lance reads these when it loads. Otherwise it warns on stderr of routine things, and leaves two cores to I/O, which on
# a small machine means that it compresses and indexes on one.
os.environ.setdefault("LANCE_LOG", "error")
os.environ.setdefault("LANCE_IO_CORE_RESERVATION", "0")
