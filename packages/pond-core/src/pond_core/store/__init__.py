"""The store: Lance tables and a few small files. Only this package imports Lance, and only when it is needed."""

import os

os.environ.setdefault("LANCE_LOG", "error")  # read when Lance loads; otherwise it warns on stderr of routine things
