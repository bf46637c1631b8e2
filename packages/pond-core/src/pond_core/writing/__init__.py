"""The one way into the store, which sync, ingest, erase, copy and repair share."""
