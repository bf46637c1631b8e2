"""Validated handoffs at context compaction."""
