"""Usage and activity reports, and sessions laid out for people to read."""
