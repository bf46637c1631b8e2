"""Made-up text for benchmark sessions, as varied as what agents read and write.

Code is cut from the running Python's standard library. Prose is a chain of the word pairs in its comments.
"""

import base64
import re
import sysconfig
from collections import defaultdict
from functools import cache
from itertools import accumulate
from pathlib import Path
from random import Random

QUERIES = ("session state", "failing test", "fix the build error", "git commit", "config file", "timeout")
NEEDLES = ("No such file", "permission denied", "exit status 1")
_FOREIGN = ("café", "naïve", "Straße", "größer", "設定", "テスト", "ошибка", "→", "✓", "🎉", "“quoted”")
_SYLLABLES = [a + b for a in "bcdfghklmnprstvz" for b in ("a", "e", "i", "o", "u", "an", "er", "ix", "ol", "um")]
_NOT_LIBRARY = {"site-packages", "dist-packages", "test", "tests", "idlelib", "encodings", "pydoc_data"}


@cache
def _library() -> tuple[list[str], list[int]]:
    """The modules' texts, and their running total of length."""
    root = Path(sysconfig.get_path("stdlib"))
    paths = [path for path in sorted(root.rglob("*.py")) if not _NOT_LIBRARY & {*path.relative_to(root).parts}]
    texts = [text for path in paths if len(text := path.read_text("utf-8", "replace")) > 2000]
    return texts, list(accumulate(map(len, texts)))


@cache
def _followers() -> dict[str, list[str]]:
    followers = defaultdict(list)
    for text in _library()[0]:
        before = "."
        for comment, docstring in re.findall(r'# (.*)|"""((?s:.*?))"""', text):
            for word in re.findall(r"\b[A-Za-z][a-z]*\b[.,]?", comment or docstring):
                followers[before].append(word)
                before = "." if word.endswith(".") else word
    return dict(followers)


class Texts:
    """All that it writes follows from the seed. Rare names keep coming, so the vocabulary grows with the home."""

    def __init__(self, seed: str) -> None:
        self.chance = Random(seed)
        self._names = [self._coin() for _ in range(40)]
        texts, ends = _library()
        self._modules = self.chance.choices(texts, cum_weights=ends, k=4)  # a session keeps to a few files

    def size(self, median: float, spread: float, most: int) -> int:
        """Log-normal, as real sizes are: most are small, and the few large ones hold most of the bytes."""
        return min(int(median * self.chance.lognormvariate(0, spread)) + 1, most)

    def name(self) -> str:
        return self._coin() if self.chance.random() < 0.03 else self.chance.choice(self._names)

    def path(self) -> str:
        return f"{self.chance.choice(('src', 'src/core', 'tests', 'cmd'))}/{self.name()}.py"

    def hex(self, length: int) -> str:
        return f"{self.chance.getrandbits(4 * length):0{length}x}"

    def noise(self, size: int) -> str:
        """What does not compress: images, and signed or encrypted reasoning."""
        return base64.b64encode(self.chance.randbytes(size * 3 // 4)).decode()

    def prose(self, size: int) -> str:
        followers, choose, words, word = _followers(), self.chance.choice, [], "."
        while size > 0:
            word, roll = choose(followers.get(word) or followers["."]), self.chance.random()
            words.append(word)
            if roll < 0.004:
                words.append(choose(QUERIES if roll < 0.002 else _FOREIGN))
            elif roll < 0.04:
                words.append(f"`{self.path() if roll < 0.015 else self.name()}`")
            size -= len(word) + 1
        return " ".join(words)

    def code(self, size: int) -> str:
        text = self.chance.choice(self._modules)
        start = text.find("\n", self.chance.randrange(max(len(text) - size, 1))) + 1
        return text[start : start + size].replace("self", self._names[0])

    def log(self, size: int) -> str:
        """The output of a search, a test run, `git log` or a server."""
        number = self.chance.randrange
        line = self.chance.choice(
            (
                lambda: f"{self.path()}:{number(900)}:{' '.join(self.code(90).split())}",
                lambda: f"{self.path()}::test_{self.name()} PASSED [{number(100):3}%]",
                lambda: f"{self.hex(7)} {self.prose(50)}",
                lambda: f"{number(24):02}:{number(60):02} INFO {self.name()} id={self.hex(8)} took={number(999)}ms",
            )
        )
        lines = []
        while size > 0:
            lines.append(line())
            size -= len(lines[-1]) + 1
        return "\n".join(lines)

    def failure(self) -> str:
        cause = self.chance.choice(NEEDLES) if self.chance.random() < 0.3 else self.prose(40)
        return f"{self.log(self.size(200, 1, 5000))}\nerror: {self.path()}: {cause}"

    def _coin(self) -> str:
        first, second = ("".join(self.chance.choices(_SYLLABLES, k=self.chance.randint(2, 3))) for _ in range(2))
        return self.chance.choice((first, f"{first}_{second}", first + second.title()))
