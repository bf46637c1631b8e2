"""Picking sentences out of what people and models wrote: rules, decisions, findings and dead ends."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from pond_baton.excerpts import both_ends, one_line, opening

_FENCE = re.compile(r"```.*?(?:```|\Z)", re.S)
_BULLET = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)])\s+(?:\[[ x]\]\s*)?")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)(?<!vs\.)\s+|(?<=[。！？])")
_LINK = re.compile(r"\[([^\[\]\n]+)\]\(/[^()\n]*\)")
_PASTED = re.compile(
    r"\s*(?:[#>|$+⏺⎿│┃]|//|/\*|\d+[:→\t]|\[?\d{4}-\d\d|\w*(?:Error|error|Warning|warning)\b[:\[])|.*[{};]$"
)
_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|“[^”]*”")

# A command stands first in its clause, after any small words: "and please never ...", but not "I never ...".
_CLAUSE = (
    r"(?:^|[,;:(—–]\s*|\s-\s|\b(?:but|please|pls)\s+)"
    r"(?:(?:and|also|but|just|please|pls|so|oh|ok|okay|now|then|absolutely|let'?s|remember to|remember)\b,?\s+)*"
)
_FIRM = re.compile(
    _CLAUSE + r"(?:(?:never|always)(?! ?mind| \w+(?:[^s\W]s|[^e\W]ed)\b| (?:been|seen)\b)"
    r"|avoid|do not|don'?t(?! (?:know|think|see|get|understand|worry|mind|care)\b)"
    r"|only (?:use|touch|edit|change|modify|run|read|report)|(?:use|touch|edit|change|modify) only|stop \w+ing"
    r"|stick (?:to|with)|stay (?:on|within|away)|under no circumstances|refrain from|leave .{1,60} (?:alone|as is)"
    r"|no (?:new|more|extra|external|third.party|breaking|changes|edits)|(?:use|prefer) .{1,60}(?:,| and) not"
    r"|(?:use|prefer) .{1,60} (?:instead of|rather than|over|only))\b"
    r"|\b(?:must(?! (?:have been|be (?:a|an|the|some\w*)) )|mustn'?t|should never|should always|from now on"
    r"|and (?:never(?! \w+(?:s|ed)\b)|do not|don'?t(?! (?:know|think|see|understand)))"
    r"|(?:i|we) (?:do not|don'?t|never) want"
    r"|(?:you|we) (?:may not|always|never)|(?:is|are) (?:not allowed|forbidden|off.limits|frozen)|not allowed to"
    r"|without (?:touching|changing|modifying|breaking|editing|adding|asking)|(?:has|have|needs?) to (?:stay|remain))\b"
    r"|^\W*(?:(?:hard|one|another|new) )?(?:constraint|rule|requirement|important|remember)s?\W{0,2}:\W*\w"
    r"|\b(?:niemals|auf keinen fall|nunca|ne jamais|никогда)\b|不要|不得|禁止|必须|务必|ないで|必ず|하지 마",
    re.I,
)
_SOFT = re.compile(
    _CLAUSE + r"(?:make sure|ensure|keep(?! going| working)|preserve|be careful|prefer|no need to)\b|^no \w+s\b"
    r"|\b(?:should not|shouldn'?t|should (?:only|stay|remain)|we (?:can'?t|cannot) (?:use|change|break|add)"
    r"|i(?: would|'d)? (?:prefer|rather)|and keep|we (?:only )?use|(?:has|have) to)\b",
    re.I,
)
_LISTS = {
    "rule": re.compile(r"\W*(?:\w+ ){0,2}(?:constraints?|rules|requirements|guidelines|restrictions)\W*", re.I),
    "done": re.compile(r"\W*(?:definition of done|acceptance criteria|success criteria|done when)\W*", re.I),
}
_DONE = re.compile(r"\b(?:done (?:when|means)|definition of done:|acceptance criteri\w+:) ", re.I)
_LIFTS = re.compile(
    r"\b(?:you (?:can|may) now|now you (?:can|may)|you(?:'re| are) (?:now )?(?:allowed|free) to|feel free to"
    r"|(?:it'?s|it is|is|are) (?:(?:now )?(?:ok|okay|fine|allowed) to|now allowed|allowed now)"
    r"|no longer (?:appl|holds|need|required)\w*"
    r"|(?:forget|ignore|disregard|drop|lift|scrap)"
    r" (?:what i said|(?:the|that|my) .{0,50}(?:rule|constraint|restriction))"
    r"|you (?:can|may) (?!not|never).{1,60} (?:now|after all)|changed my mind)\b",
    re.I,
)
_PROVISO = re.compile(r";\s*|,? (?:but|except|though|as long as) |,? (?=(?:and |just )(?:never|do not|don'?t)\b)", re.I)
_TEMPORARY = re.compile(r"\b(?:do not|don'?t) (\w+)\b.*\b(?:yet|for now)\b", re.I)
_NEGATIVE = re.compile(r"\b(?:not|never|no|without|still)\b|n't\b", re.I)
_SMALL_WORDS = re.compile(
    "a|about|after|all|also|always|an|and|any|anything|are|avoid|be|can|change|do|don|edit|ever|files?|for|from|in|is"
    "|it|may|modify|must|never|no|not|now|of|on|only|or|please|t|that|the|this|to|touch|under|use|we|with|you"
)

_SMALL_TALK = re.compile(
    r"(?:\W*(?:hi|hello|hey|there|yo|ping|test|warmup|thanks|thank you|thx|ok|okay|k|yes|yeah|yep|y|no|nope|sure|good"
    r"|great|nice|cool|perfect|please|continue|proceed|go|on|ahead|keep going|do|it|that|sounds|looks|lgtm|morning"
    r"|let'?s|this|then|try again|again|next|done|exit|quit|bye|\d)\b)*\W*",
    re.I,
)
_FILLER = re.compile(
    r"(?:\W*(?:perfect|great|excellent|done|good|ok|okay|sure|yes|all done|all set|summary"
    r"|you're (?:absolutely )?right)\s*[!.:,—–\n-]+)+\s*",
    re.I,
)
_ACHIEVED = re.compile(r"^(?:I(?:'ve| have)? )?(?:successfully )?(?:\w+ed|wrote|made|built)\b|\bnow \w+s\b", re.I)
_INTENT = re.compile(r"\b(?:let me|let's|i'll|i will|i need to|i'm going to|if|might|maybe|whether)\b", re.I)
_REMARKS = {
    "failed": re.compile(
        r"\b(?:(?:did not|didn't|won't|does not|doesn't) (?:work|help|fix)\b.{0,40}(?:because|since|:|—)"
        r"|i tried\b.*\b(?:but|fail)|(?:i|so i|i've|i have) (?:reverted|rolled back|abandoned)|dead end)",
        re.I,
    ),
    "decision": re.compile(
        r"\b(?:(?:i|we)(?:'ve| have)? (?:decided|chose|chosen|opted|settled on|went with)|decision:"
        r"|(?:i'll|we'll|let's|i will) (?:go with|use .{1,80}(?:instead of|rather than|because)))",
        re.I,
    ),
    "discovery": re.compile(
        r"\b(?:root cause(?: is| was|:)|the (?:real |actual )?(?:issue|problem|bug|cause|culprit) (?:is|was)\b"
        r"|turns out|(?:is|was) caused by)",
        re.I,
    ),
}
_RULE_LENGTH, _PARAGRAPH_LENGTH = 300, 2000


class Sentence(NamedTuple):
    """`listed_as` is `rule` or `done` for an item under a heading that says so."""

    text: str
    listed_as: str | None


def sentences(text: str) -> Iterator[Sentence]:
    """The sentences of a message, passing over code, quotations and pasted output."""
    heading = None
    for line in _unwrapped(_FENCE.sub("\n", text.replace("’", "'"))):
        bullet = _BULLET.match(line)
        if not bullet:
            heading = next((kind for kind, pattern in _LISTS.items() if pattern.fullmatch(line[:80])), None)
        if _PASTED.match(line) or (heading and not bullet):
            continue
        line = one_line(line[bullet.end() :] if bullet else line).replace("**", "")
        yield from (Sentence(piece, heading) for piece in ([line] if heading else _SENTENCE_END.split(line)) if piece)


def _unwrapped(text: str) -> list[str]:
    """The lines that hold text, with hard-wrapped sentences joined again."""
    lines: list[str] = []
    wrapped = False
    for line in text.splitlines():
        if wrapped and line.lstrip()[:1].islower() and len(lines[-1]) < _PARAGRAPH_LENGTH:
            lines[-1] += " " + line.strip()
        elif line.strip():
            lines.append(line.rstrip())
        wrapped = len(line.strip()) > 55 and line.rstrip()[-1:] not in ".!?:;{}"
    return lines


def rule_in(sentence: Sentence, *, soft_too: bool) -> str | None:
    """The sentence, if it limits how the work may be done. Mere preferences count only with `soft_too`."""
    text, own_words = sentence.text, _QUOTED.sub("X", sentence.text)
    if sentence.listed_as == "rule":
        return both_ends(text, _RULE_LENGTH)
    if text.endswith(":") or len(text) > 3 * _RULE_LENGTH or (len(text.split()) < 2 and text.isascii()):
        return None
    cue = _FIRM.search(own_words) or (_SOFT.search(own_words) if soft_too else None)
    if not cue or (text.endswith("?") and not re.search(r"\b(?:but|please|without)\b", cue[0], re.I)):
        return None
    start = max(text.find(cue[0]), 0)
    return opening(text if start < _RULE_LENGTH // 2 or len(text) <= _RULE_LENGTH else "…" + text[start:], _RULE_LENGTH)


def is_firm(rule: str) -> bool:
    """Whether a rule is more than a preference. One without any cue came from a list of rules."""
    return bool(_FIRM.search(rule)) or not _SOFT.search(rule)


def is_done_criterion(sentence: Sentence) -> bool:
    return sentence.listed_as == "done" or bool(_DONE.search(sentence.text))


def permission_in(sentence: str) -> tuple[str, str]:
    """The part of a sentence that allows something, and the rest: "feel free to X, but never Y" lifts only X."""
    clauses = _PROVISO.split(sentence)
    granted = [clause for clause in clauses if _LIFTS.search(clause) and not sentence.endswith("?")]
    return " ".join(granted), ", ".join(clause for clause in clauses if clause not in granted) if granted else sentence


def overlap(sentence: str, rule: str) -> float:
    """The share of a rule's telling words that a sentence repeats."""
    words = _telling_words(rule)
    return len(words & _telling_words(sentence)) / len(words) if words else 0


def ends_wait(sentence: str, rule: str) -> bool:
    """Whether a sentence orders what an earlier "don't ... yet" held back."""
    held_back = _TEMPORARY.search(rule) if "yet" in rule or "for now" in rule else None
    if not held_back or _NEGATIVE.search(sentence):
        return False
    return bool(re.search(rf"(?:{_CLAUSE}|\b(?:and|can) ){held_back[1]}\b", sentence, re.I))


def _telling_words(text: str) -> set[str]:
    words = (word for word in re.findall(r"\w+", text.lower()) if not _SMALL_WORDS.fullmatch(word))
    return {re.sub(r"(?:ing|ies|es|s|y|e)$", "", word) for word in words}


def is_small_talk(text: str) -> bool:
    """Whether a message only greets, agrees or says to go on."""
    return len(text) < 60 and bool(_SMALL_TALK.fullmatch(text))


def is_preamble(text: str) -> bool:
    """Whether a first message leaves the task to a later one: small talk, or a bare slash command."""
    return is_small_talk(text) or bool(re.fullmatch(r"/\S+", text))


def remarks(text: str) -> Iterator[tuple[str, str]]:
    """The assistant's statements of a dead end (`failed`), a `decision` or a `discovery`."""
    for sentence, _ in sentences(text):
        if 30 < len(sentence) < 500 and not sentence.endswith(("?", ":")):
            kind = next((kind for kind, pattern in _REMARKS.items() if pattern.search(sentence)), None)
            if kind == "decision" or (kind and not _INTENT.search(sentence)):
                yield kind, opening(sentence, 260)


def gist(reply: str) -> str | None:
    """The sentence in which a reply opens by saying what was done."""
    for sentence, _ in islice(sentences(reply), 4):
        filler = _FILLER.match(sentence[:80] + "\n")
        sentence = sentence[filler.end() :] if filler else sentence
        if len(sentence) > 24 and _ACHIEVED.search(sentence) and not sentence.endswith(("?", "changes:", "did:")):
            return opening(re.sub(r":$", " …", sentence), 200)
    return None


def is_lasting(discovery: str) -> bool:
    """Whether a discovery outlives the next edit. "The issue is X" is mostly said on the way to mending X."""
    return bool(re.search(r"root cause|turns out|caused by|\bwas\b", discovery, re.I))


def breaks_off(reply: str) -> bool:
    """Whether a reply ends by announcing a step that it never took."""
    last = "".join([sentence.text for sentence in sentences(reply[-600:])][-1:])
    return reply.endswith(":") or bool(re.match(r"(?:now,? )?let me (?!know)", last, re.I))


def without_links(reply: str) -> str:
    """A reply with each link to a local file as its label, which names the file in a fraction of the room."""
    return _LINK.sub(r"\1", reply)


def closing_words(reply: str) -> str:
    return closing_question(reply) or both_ends(one_line(reply.rpartition("\n\n")[2]), 240)


def closing_question(reply: str) -> str | None:
    last = [sentence.text for sentence in sentences(reply[-600:])][-1:]
    return last[0] if last and last[0].endswith(("?", "？")) else None
