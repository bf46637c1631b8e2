"""One module a page: it asks the caller's archive, and fills a template."""
