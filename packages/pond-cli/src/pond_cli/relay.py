"""Having a running server answer a command line, which saves loading Lance. Standard library only."""


def run(arguments: list[str], timeout: float) -> tuple[int, str] | None:
    """The status and output of a command that a running server ran, or None if no server took it."""
    return None


def forward(arguments: list[str]) -> int | None:
    """Like `run`, but for this process's terminal, to which the output goes."""
    return None
