"""The columns that are computed for search when a row is written."""
