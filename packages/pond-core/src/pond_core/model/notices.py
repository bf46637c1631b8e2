"""The marks that all clients' sessions share: an unfinished turn, text kept in a side file, and kinds of count."""

from typing import Literal, TypeAlias

Notice: TypeAlias = Literal["error", "aborted", "rewound", "unanswered"]
Doubt: TypeAlias = Literal["if_counted", "if_replayed", "too_low", "restarted"]

NOTICES: dict[Notice, str] = {
    "error": "[API error]",
    "aborted": "[Interrupted]",
    "rewound": "[Rewound]",
    "unanswered": "[No answers]",
}
"""How the `content` of a system message begins if it tells of unfinished, undone or lost turns."""
SPILLED = "spilled_to"
"""The key, in a part's options, of the name of the side file that holds its whole text."""
PREVIEW = "spilled_preview"
"""The key, in the options of a part that was filled from its side file, of what the transcript had in its place."""
SIDE_FILE = "spilled_source"
"""The key, in the same options, of that file's `Head.source`."""
MAX_SPILLED_BYTES = 64 * 2**20
"""A larger output stays a side file, which an exact search still reads."""
RUNNING_TOTAL = "running_total"
"""The key, in a message's options, of the total that the client recorded. The message counts only its increase."""
DOUBTFUL = "doubtful"
"""The key, in a message's options, of the `Doubt` that says when its tokens may make a sum wrong."""
REMAINDER = "remainder"
"""The key, in a message's options, of what the furthest copy of its session says of the session's total."""
SHARED_TOTAL = "shared_total"
"""The key, in a message's options, of its tokens before those of the session's subagents were taken off."""
BORROWED = "borrowed"
"""The key, in a message's options, of the tokens that it holds of a subagent, before its own were taken off."""
STAND_IN = "stand_ins"
"""The key, in a session's options, of how the ids begin of messages that stand in for its conversation."""
PROMPT_LOGS = "pond-prompts/"
"""How the name begins of a source that has one session's lines of a history of prompts."""
ASIDE = ":aside"
"""Is in the id of a side question from such lines, which the conversation did not go on from."""
UNNAMED = "prompts-"
"""How the id begins of a session that Pond makes of such lines if they name none."""


def is_prompt_log(name: str) -> bool:
    return name.startswith(PROMPT_LOGS)


def is_notice(content: str | None) -> bool:
    return content is not None and content.startswith(tuple(NOTICES.values()))
