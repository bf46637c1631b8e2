"""Whether a later turn of a session takes back what an earlier one had settled."""

import re

_OBJECTION = re.compile(
    r"\b(?:still|wrong|revert|undo|roll back|other way|changed my mind|scratch that|no luck"
    r"|same (?:error|problem|thing)|(?:not|\w+n['\u2019]?t) (?:work|help|fix|it\b|right))|^\W*(?:no|nope|nah)\s*[,.!]",
    re.IGNORECASE,
)
_RETRACTION = re.compile(
    r"\b(?:I was (?:wrong|mistaken)|my (?:mistake|earlier|first|previous)|misdiagnos|correction\b"
    r"|(?:real|actual|true) (?:root )?(?:cause|culprit|problem|issue|bug|reason|fix))",
    re.IGNORECASE,
)
_CHANGE = re.compile(
    r"\b(?:actually|instead|rather|after all|turns out|no longer|switch|revert|replac|(?:go|going|went) (?:with|back))",
    re.IGNORECASE,
)
_OVERRULING = re.compile(
    r"(?:^|[.,;:!]\s+)(?:just |please |let['\u2019]?s )?(?:actually|use|go with|(?:make|change|set) (?:it|that))\b",
    re.IGNORECASE,
)
_BRIEF, _OPENING = 100, 200
_SAME_MATTER = 0.5


def revises(asked: str, reply: str, *, is_next: bool, overlap: float, names_it: bool) -> bool:
    """`overlap` is how much of the matter's words the turn has, as a share of what the earlier one had.

    The very next turn needs few of them, and none if it only objects: "still happens" names no subject. Any request may
    say "instead", so that counts only if it `names_it`, with one of those words.
    """
    objects, retracts = _OBJECTION.search(asked[:_OPENING]), _RETRACTION.search(reply[:_OPENING])
    if is_next and len(asked) <= _BRIEF and (objects or retracts or (overlap > 0 and _OVERRULING.search(asked))):
        return True
    changes = objects or retracts or _CHANGE.match(reply) or (names_it and _CHANGE.search(asked[:_OPENING]))
    return bool(changes) and overlap >= (_SAME_MATTER / 2 if is_next else _SAME_MATTER)
