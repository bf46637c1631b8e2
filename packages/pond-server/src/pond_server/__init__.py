"""Pond over MCP and HTTP."""
