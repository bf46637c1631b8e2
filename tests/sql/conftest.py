import pytest

from support.events import archive_of, call, message, reasoning, result, session, text

PICTURE = {"media_type": "image/png", "data": {"kind": "bytes", "value": "cGl4ZWxz"}}


@pytest.fixture(scope="session")
def sql_archive(tmp_path_factory):
    params = {"command": "pytest -x", "timeout": 30, "ratio": 0.5, "quiet": True, "files": ["a.py", "b.py"], "a.b": 1}
    with archive_of(
        tmp_path_factory.mktemp("store"),
        session(
            "one",
            message("m1", "user", text("The OCC retry race is back."), options={"source": {"cwd": "/srv/app"}}),
            message("m2", "assistant", reasoning("hmm"), call("Bash", params), model="big", output_tokens=7),
            message("m3", "tool", result("1 failed", failed=True)),
            message("m4", "assistant", text("A race in the retry_loop; retrying. 请修复重试逻辑")),
            message("m5", "user", {"type": "file", "provenance": "conversational", **PICTURE}),
        ),
        session(
            "two",
            message("m1", "user", text("=HYPERLINK(1), said the occ")),
            message("m6", "tool", result({"token": "ghp_" + "Zx81Qm4Lp0Rt" * 3})),
            source_agent="codex-cli",
        ),
    ) as archive:
        yield archive
