"""From a client's files to committed rows."""
