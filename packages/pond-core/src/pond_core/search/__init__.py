"""Finding sessions: by words, by meaning and by exact string."""
