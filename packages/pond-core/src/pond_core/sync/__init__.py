"""Finding what is new in the clients' folders, and keeping the archive up to date with it."""
