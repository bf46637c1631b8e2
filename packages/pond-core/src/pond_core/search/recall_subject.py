"""What a prompt is about: the things that it names, and its other telling words."""

import re

from attrs import evolve, frozen

from pond_common.marks import without_own_blocks
from pond_core.search.terms import STOP_WORDS, Term, is_filler, is_stop_word, longest, loose_terms
from pond_core.store.fulltext import stems, stop_words_in, words

_ENDS = 2000
_MAX_ENTITIES = 4
_MAX_WORDS = 20
_ERROR_WORDS = (4, 12)
_PASTE_LINES = 4
_LANGUAGES = ("German", "French", "Spanish", "Portuguese", "Italian", "Dutch", "Swedish", "Danish", "Norwegian")
_FOLLOW_UP_TERMS, _FOLLOW_UP_BAR = 5, 2.0

# What any coding session is full of. These count for little, and for nothing by themselves.
_ROUTINE = frozenset(
    stems(
        """checkout main master origin rebase stash
        answer app branch bug build class clean code comment commit create debug delete diff doc easier error fail
        file format function implement improve issue line lint merge message method name open pass plan pr problem
        project pull push read refactor remove rename repo review run script step summarize task test update variable"""
    )
)
_ROUTINE_WEIGHT = 0.3
# The upkeep of any repository. These are routine in a prompt that has little else, and may be the subject of another.
_UPKEEP = frozenset(
    stems(
        """amend cherry conflict develop discard drop fetch force git gitignore head local pick remote reset resolve
        restore revert rid squash stage switch sync uncommitted undo unstaged untracked upstream wip tree latest
        bump changelog cut deploy draft major minor note number patch publish release ship tag version
        dependency deps install lock lockfile outdated package reinstall upgrade npm pnpm yarn pip uv cargo
        ci cleanup compile dead dev formatter import linter prettier eslint ruff mypy pytest rebuild rerun restart
        server suite tidy type typecheck typo unit unused warning whitespace green old stale current"""
    )
)
_MOSTLY = 0.6
_NUMBER = re.compile(r"[v#]?[0-9][0-9.]*")
# Files that most projects have, or that a project has many of. They are in every kind of work.
_COMMON_FILE = re.compile(
    r"""(?:\./|@|src/)?(?:readme|changelog|license|contributing|security|agents|claude|gemini|todo|notes|plan
    |main|index|app|lib|mod|init|__init__|cli|server|config|settings|utils?|helpers?|types|models?|styles?|tests?|conftest
    |package(?:-lock)?|[tj]sconfig|pyproject|setup|requirements|cargo|go|mix|pom|build|composer|uv|yarn|pnpm-lock|ci
    |(?:docker-)?compose)(?:\.\w+)+""",
    re.VERBOSE | re.IGNORECASE,
)
# How a reply to the agent opens, where a new matter would not.
_FOLLOW_UP = re.compile(
    r"""\W*(?:(?:yes|yeah|yep|nope|nah|ok|okay|alright|sure|cool|great|good|nice|perfect|thanks|right|well|wait|no|oh|ah
    |hm+|sorry|agreed)\s*[,.!?:-] | (?:ok|okay|alright|yes|yeah|actually|btw|and|but|also|then|still|same|instead|wtf)\b
    | (?:this|that|it|these|those|they)(?:['\u2019]\w+
    |\s(?:is|are|was|were|would|will|should|does|did|do|still|looks|seems|work)))""",
    re.VERBOSE | re.IGNORECASE,
)
_SHELL_INPUT = re.compile(r"\s*(?:![ \w./]|<bash-input>)")
_LOOKING_BACK = re.compile(
    r"\b(?:remind me|do you remember|last (?:time|week|month)|yesterday"
    r"|(?:earlier|previous|another|other) (?:session|conversation)|(?:what|how|why|when|where) did we)\b",
    re.IGNORECASE,
)
_NAME = re.compile(
    r"""[A-Za-z0-9]_[A-Za-z0-9] | \w::\w                   # snake_case, a::b
    | ^[^A-Za-z]*[a-z]{2,}[A-Z][a-z]{2}                    # camelCase, but not iOS or macOS
    | (?:[A-Z]+[a-z]+){3}                                  # ThreeOrMoreHumps, as product names have two
    | [\w-]{2}\.[a-z][a-z0-9]{0,4}$ | [\w.]/[\w.-]+/\w     # a file's name, a path
    | ^[A-Z]{2,}-[0-9]+$ | ^(?=.*[a-f])(?=.*[0-9])[0-9a-f]{7,}$  # a ticket, a hash""",
    re.VERBOSE,
)
_NO_NAME = re.compile(r"[A-Z][a-z]+\.js|\w+(?:Error|Exception)")
_ERROR = re.compile(r"\b(?:\w*(?:Error|Exception)|error|fatal|panic|failed|ERROR|FATAL)(?:\[\w+\])?: [^\n]+")
_ATTACHED = re.compile(r"\[(?:Image|Pasted text) #[0-9]+[^\]\n]{0,40}\]")
_QUOTED = re.compile(r'["“`]([^"“”`\n]+)["”`]')


@frozen
class Subject:
    """`entities` are paths, identifiers and error strings. `terms` are those and the rest.

    A prompt `looks_back` if it asks about the past in so many words. Its `bar` is how many times the usual evidence a
    topic needs.
    """

    entities: list[Term]
    terms: list[Term]
    looks_back: bool = False
    is_english: bool = True
    bar: float = 1


def readings(prompt: str) -> list[str]:
    """The prompt, and then without what may be pasted: people write before or after that, and it drowns their words."""
    text = _ATTACHED.sub(" ", without_own_blocks(prompt))
    lines = [line for line in text.splitlines() if line.strip()]
    return [] if _SHELL_INPUT.match(text) else [text, lines[0], lines[-1]] if len(lines) >= _PASTE_LINES else [text]


def subject_of(text: str) -> Subject:
    """Of a long text only the ends are read. Chores and short follow-ups have no terms."""
    text = text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}"
    foreign = max((stop_words_in(text, language) for language in _LANGUAGES), key=len)
    foreign = foreign if len(foreign - STOP_WORDS) > max(len(STOP_WORDS.intersection(words(text))), 1) else set()
    telling = [
        term for term in loose_terms(text) if not (is_stop_word(term) or is_filler(term) or term.label in foreign)
    ]
    names = [
        term
        for term in telling
        if _NAME.search(term.label) and not (_NO_NAME.fullmatch(term.label) or _is_routine(term))
    ]
    least, most = _ERROR_WORDS
    phrases = dict.fromkeys(tuple(words(found)[:most]) for found in (*_ERROR.findall(text), *_QUOTED.findall(text)))
    errors = [Term(" ".join(phrase), (phrase,), required=True) for phrase in phrases if len(phrase) >= least]
    entities = longest([*errors, *names], _MAX_ENTITIES)
    others = longest([term for term in telling if term not in entities], _MAX_WORDS)
    looks_back = bool(_LOOKING_BACK.search(text))
    routine = [term for term in others if _is_routine(term) or _is_upkeep(term)]
    if looks_back or len(routine) < _MOSTLY * len(others):
        routine = [term for term in others if _is_routine(term)]
    follows_up = not (entities or looks_back) and bool(_FOLLOW_UP.match(text))
    if not entities and len(others) - len(routine) < (_FOLLOW_UP_TERMS if follows_up else 1):
        return Subject([], [])
    weighed = (evolve(term, weight=_ROUTINE_WEIGHT) if term in routine else term for term in others)
    return Subject(entities, [*entities, *weighed], looks_back, not foreign, _FOLLOW_UP_BAR if follows_up else 1)


def _is_upkeep(term: Term) -> bool:
    return (_UPKEEP | _ROUTINE).issuperset(stems(term.label)) or bool(_NUMBER.fullmatch(term.label))


def _is_routine(term: Term) -> bool:
    return _ROUTINE.issuperset(stems(term.label)) or bool(_COMMON_FILE.fullmatch(term.label))
