"""One module per command, or per family of commands. Each loads only when it is asked for."""
