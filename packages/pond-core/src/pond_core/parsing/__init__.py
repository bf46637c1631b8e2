"""From a source's bytes to Arrow rows. This needs no store, so it runs on any core or machine."""
