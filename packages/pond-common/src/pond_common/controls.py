"""Control characters in archived text, which could drive a terminal or change the order in which text is shown."""

import re

COLOUR = r"\x1b\[[0-9;]*[mK]"
BEYOND_JSON = "\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufdd0-\ufdef"
"""Those that JSON leaves as they are, with lone surrogates and the noncharacters that stand for Pond's own emphasis."""

_CONTROL = f"[\x00-\x08\x0b-\x1f{BEYOND_JSON}]"


def spelled_out(text: str, but: str = "") -> str:
    r"""With each control character written like `\x1b`, except for tabs, line ends and those in `but`."""
    if text.isprintable():
        return text
    return re.sub(_CONTROL, lambda found: found[0] if found[0] in but else ascii(found[0])[1:-1], _unix(text))


def printable(text: str) -> str:
    """A program's output as it is best read: without its colours, and with a line for each that it overwrote."""
    return spelled_out(_unix(re.sub(COLOUR, "", text)).replace("\r", "\n"))


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n")
