"""What a shell command is for, and which files it writes, judged from its text alone."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from pond_baton.excerpts import one_line

_HEREDOC = re.compile(r"(<<-?\s*(['\"]?)(\w+)\2[^\n]{0,500})\n(?:.*?\n)??\s*\3(?=\s|\)|$)", re.S)
_TOKEN = re.compile(
    r"""\d?>&\d|&?\d?>>?|<<?-?|&&|\|\||[|;&\n()]|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s|;&<>()'"\\])+""", re.S
)
_SEPARATORS = frozenset({"&&", "||", "|", ";", "&", "\n", "(", ")"})
_PREFIXES = frozenset({"sudo", "env", "time", "do", "then", "else", "if", "{", "!", "nohup", "xargs"})
_LOOKUPS = re.compile(
    r"(?:\[\[?|awk|basename|cat|cd|column|command|cut|date|df|diff|dirname|done|du|echo|export|fd|fi|file|find|for|grep"
    r"|head|jq|ls|lsd|lsof|nl|od|pgrep|printf|ps|pwd|read|readlink|rg|sed|set|sleep|sort|stat|strings|tail|test|tr|tree"
    r"|true|type|uniq|wc|which|while|xxd|\}|git (?:-C \S+ |--no-pager )?(?:status|diff|log|show|blame|grep|fetch|remote"
    r"|ls-\w+|rev-\w+|merge-base|cat-file|branch(?! -[dDmM])|worktree list|stash list)"
    r"|gh \w+ (?:view|list|diff|status)|go (?:doc|env|list|version)|\S+ --(?:help|version))(?: |$)"
)
_CHECKS = re.compile(
    r"(?:(?:\S*/)?(?:uv|poetry|bundle|pnpm|npm|yarn|bun|mise|just|make|npx|uvx|python3?|go|cargo|mix|swift|dotnet|mvn"
    r"|gradlew?|deno|timeout)(?: (?:run|exec|\d+s?|-\S+))* )*(?:\S*/)?(?:(?P<test>py\.?test|unittest|tests?|jest|vitest"
    r"|rspec)|tox|nox|lint|eslint|golangci-lint|ruff|mypy|pyright|ty|tsc|typecheck|check|build|compile|vet|clippy|ci)\b"
)
_WHOLE_CHECKS = re.compile(r"(?:(?:mise|just|make|npm|pnpm|yarn)(?: run)? (?:check|ci)|tox|nox)$")
_NO_SELECTOR = re.compile(
    r"-[vqxsn]+|--?(?:race|count|timeout|tb|verbose|quiet|color)\S*|\./\.\.\.|\.|\d+s?|auto|tests?/?"
)
_SETUP = re.compile(r"""\A(?:cd (?:"[^"]*"|'[^']*'|\S+) ?(?:&&|;) ?)+""")
_TRIMMING = re.compile(r"(?: 2>&1)?(?: ?\| ?(?:head|tail)(?: -n)?(?: -?\d+)?)*\Z")


def essence(command: str) -> str:
    """A command on one line, without a leading `cd`, a trailing `| tail` or the body of a here-document."""
    return _TRIMMING.sub("", _SETUP.sub("", one_line(_HEREDOC.sub(r"\1 …", command).replace("\\\n", " "))), count=1)


def is_lookup(command: str) -> bool:
    """Whether a command only looks at things."""
    return all(_LOOKUPS.match(" ".join(words)) for words, _ in _simple_commands(command) if words) and not any(
        written_files(command)
    )


def is_piped(command: str) -> bool:
    """Whether the exit status is that of a filter, and so says nothing of the command before it."""
    return "|" in _TOKEN.findall(_HEREDOC.sub(r"\1", command)) and "pipefail" not in command


def is_throwaway(command: str) -> bool:
    """Whether a command is a script written on the spot, whose failure says nothing once the turn is over."""
    return bool(re.search(r"""<<| -[ce] ["']""", command))


def is_check(command: str) -> bool:
    """Whether a command tests, builds or lints."""
    return bool(_checks(command))


def covers(passed: str, failed: str) -> bool:
    """Whether a check that passed settles one that had failed: `pytest` covers `pytest tests/a.py`, not the reverse."""
    ran, wanted = _checks(passed), _checks(failed)
    if any(_WHOLE_CHECKS.match(runner) for runner, _ in ran):
        return bool(wanted)
    return bool(wanted) and all(
        any(runner == other and selected <= selection for other, selected in ran) for runner, selection in wanted
    )


def _checks(command: str) -> list[tuple[str, set[str]]]:
    """Each check in a command: what runs it, and the words that narrow it."""
    found = []
    for line in (" ".join(words) for words, _ in _simple_commands(command)):
        if not _LOOKUPS.match(line) and (check := _CHECKS.match(line)):
            selection = {word.rstrip("/") for word in line[check.end() :].split() if not _NO_SELECTOR.fullmatch(word)}
            found.append((check[0].split()[-1] if check["test"] and "py" in check["test"] else check[0], selection))
    return found


def written_files(command: str) -> Iterator[tuple[str, str]]:
    """Each path that a command plainly writes, with `modified`, `created` or `deleted`."""
    folder = ""
    for words, redirected in _simple_commands(command):
        if words[:1] == ["cd"] and len(words) > 1:
            folder = posixpath.join(folder, words[1])
        for path, change in [*((path, "modified") for path in redirected), *_operands(words)]:
            path = posixpath.join(folder, path)
            if not re.search(r"[$*?{`]|^/dev/|/$|^\W*$|^[=\d.]+$", path):
                yield path, change


def _operands(words: list[str]) -> list[tuple[str, str]]:
    program, *rest = (words[1:] if words[:1] == ["git"] and words[1:2] in (["mv"], ["rm"]) else words) or [""]
    flags = [word for word in rest if word.startswith("-")]
    paths = [word for word in rest if word and not word.startswith("-")]
    if program == "rm" and "--cached" not in flags:
        # A folder that goes with all in it is nearly always build output.
        recursive = any(re.match(r"-\w*[rR]", flag) for flag in flags)
        return [(path, "deleted") for path in paths if not recursive or posixpath.splitext(path)[1]]
    if program in ("touch", "tee"):
        return [(path, "modified") for path in paths]
    if program in ("mv", "cp") and len(paths) == 2:
        source, target = paths
        if target.endswith(("/", ".")) or ("." in source[-6:] and "." not in posixpath.basename(target)):
            target = posixpath.join(target, posixpath.basename(source))
        return [(source, "deleted")] * (program == "mv") + [(target, "created")]
    if program in ("sed", "perl") and any(re.match(r"-[0a-zE]*i|--in-place", flag) for flag in flags):
        return [(path, "modified") for path in paths[max(flags.count("-e"), 1) :]]
    return []


def _simple_commands(command: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each simple command's words, and the files that its standard output goes to."""
    words: list[str] = []
    redirected: list[str] = []
    text = re.sub(r"(?m)^\s*#.*$", "", _HEREDOC.sub(r"\1", command).replace("\\\n", " "))
    tokens = iter([*_TOKEN.findall(text), "\n"])
    for token in tokens:
        if token in _SEPARATORS:
            yield words, redirected
            words, redirected = [], []
        elif re.fullmatch(r"&?\d?>>?|<<?-?", token):
            target = _unquoted(next(tokens, ""))
            redirected += [target] * (token in (">", ">>"))
        elif not re.fullmatch(r"\d?>&\d", token) and (words or not (token in _PREFIXES or re.match(r"\w+=", token))):
            words.append(_unquoted(token))


def _unquoted(token: str) -> str:
    if len(token) > 1000 or not re.search(r"""['"\\]""", token):
        return token
    try:
        return "".join(shlex.split(token))
    except ValueError:
        return token
