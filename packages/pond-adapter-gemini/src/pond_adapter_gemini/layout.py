"""The names that the adapter's modules share."""

import re

LOGS = "logs.json"
SAVED = re.compile(r"checkpoint-([^/]+)\.json")
"""The file of a chat that was saved under a tag."""
AGENT = "gemini-cli"
