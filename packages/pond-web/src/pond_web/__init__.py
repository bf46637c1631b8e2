"""Read-only web pages for a Pond archive."""
