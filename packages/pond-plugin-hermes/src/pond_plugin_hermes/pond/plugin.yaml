name: pond
version: 0.1.0+source
kind: standalone
description: Search and read past sessions in your Pond archive.
provides_tools: [pond_search, pond_get_session, pond_get_message, pond_sql]
