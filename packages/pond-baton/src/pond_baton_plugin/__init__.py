"""Baton as a plugin of Pond. It is apart from `pond_baton`, which needs nothing of Pond's core or command line."""

from pond_core.hookspecs import Command, hookimpl


@hookimpl(tryfirst=True)
def pond_commands() -> list[Command]:
    summary = "Write a validated handoff for a session."
    return [Command("handoff", "pond_baton_plugin.command:handoff", summary, "Continue")]
