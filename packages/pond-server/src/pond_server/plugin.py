"""The server as a plugin."""

from pond_core.hookspecs import Command, hookimpl


@hookimpl(tryfirst=True)
def pond_commands() -> list[Command]:
    return [
        Command("serve", "pond_server.commands:serve", "Serve HTTP and MCP.", "Serve"),
        Command("mcp", "pond_server.commands:mcp", "Serve MCP on standard input and output.", "Serve"),
    ]
