"""The failures that Baton reports on purpose, each with the exit status of the `baton` command."""

from typing import ClassVar


class BatonError(Exception):
    """The base of Baton's errors. The message names the cause and the way out, on one line."""

    code: ClassVar[str] = "failed"
    exit_status: ClassVar[int] = 1


class BadInput(BatonError):
    code = "bad_input"
    exit_status = 2


class NotFound(BatonError):
    code = "not_found"
    exit_status = 4


class Conflict(BatonError):
    """The request contradicts the state of a handoff: an ambiguous id, a backward step, a change to ready content."""

    code = "conflict"
    exit_status = 4


class PolicyViolation(BatonError):
    code = "policy"
    exit_status = 5
