"""Made-up sessions for the reader and the exports: a plain one, a rewound one, and one whose every field is hostile."""

from datetime import UTC, datetime, timedelta

from support.serving import KEY
from support.sessions import lines, record, write_session

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
START = datetime(2026, 3, 2, 12, tzinfo=UTC)
HOSTILE_ID = "../x?y=<b>#'\""
HOSTILE = """walrus <script>document.title = 'owned'</script> <img src=x onerror="document.title = 'owned'">
[click](javascript:alert(1)) <javascript:alert(1)> [ref][r] [file](file:///etc/hostname)
![remote](http://127.0.0.1:9/pixel.png) \x1b]0;title\x07 \x1b[31mred\x1b[0m \x9b2J \u202eevil &#x202e;

[r]: javascript:alert(1)

```"><script>alert(1)</script>
</code></pre></details><iframe src="http://127.0.0.1:9/"></iframe>"""


def text(words, provenance="conversational"):
    return {"type": "text", "text": words, "provenance": provenance}


def call(call_id, name, params):
    return {"type": "tool_call", "call_id": call_id, "name": name, "params": params, "provenance": "conversational"}


def result(call_id, value, failed=False):
    return {"type": "tool_result", "call_id": call_id, "result": value, "is_failure": failed, "provenance": "injected"}


def file(media_type, kind, value, name=None):
    data = {"kind": kind, "value": value}
    return {"type": "file", "media_type": media_type, "file_name": name, "data": data, "provenance": "conversational"}


def session(id, *messages, **header):
    """Events. A message is its role, its parts and perhaps, last, its other fields. They are a minute apart."""
    events = [{"kind": "session", "data": {"id": id, "source_agent": "alpha", "project": "/srv/app"} | header}]
    for number, (role, *parts) in enumerate(messages):
        fields = parts.pop() if parts and "type" not in parts[-1] else {}
        when = (START + timedelta(minutes=number)).isoformat()
        message = {"id": f"m{number}", "session_id": id, "role": role, "timestamp": when} | fields
        events.append({"kind": "message", "data": message})
        events += [{"kind": "part", "data": part | {"session_id": id, "message_id": message["id"]}} for part in parts]
    return events


def ingest(archive, *sessions):
    report = archive.ingest([event for events in sessions for event in events])
    assert report.rejected == 0, report


def fill(archive, folder):
    edit = {"file_path": "/srv/app/lock.py", "old_string": "def f():\n    old()", "new_string": "def f():\n    new()"}
    ingest(
        archive,
        session(
            "plain",
            ("user", text("<reminder>be brief</reminder>", "injected"), text("Why does the **walrus** deadlock?")),
            ("assistant", call("a", "Edit", edit), call("b", "Bash", {"command": "pytest -q"})),
            ("tool", result("b", f"1 narwhal failed with {KEY[:4]}\x1b[0m{KEY[4:]}", failed=True)),
            ("tool", result("a", [{"type": "text", "text": "edited"}, {"type": "image", "data": PIXEL}])),
            ("assistant", call("a", "Task", {"prompt": "Find the callers"})),
            ("tool", result("a", "two callers")),
            ("system", {"content": "hook ran"}),
            (
                "assistant",
                text(f"Use {KEY}.\n\n```python\nreturn 1\n```\n\n| a | b |\n|--:|---|\n| 1 | 2 |"),
                {"model": "own-model", "input_tokens": 1000, "output_tokens": 200},
            ),
            title="Walrus deadlock",
        ),
        session(
            "helper",
            ("user", text("Find the callers")),
            ("assistant", text("There are two.")),
            source_agent="alpha/helper",
            parent_session_id="plain",
            relation="subagent",
            created_at=(START + timedelta(minutes=4, seconds=5)).isoformat(),
        ),
        session("long", *[("user", text(f"line {n}.")) for n in range(249)], ("user", text("x " * 15_000 + "tail"))),
        session(
            "hidden",
            ("user", text("walrus onlysecret")),
            ("assistant", call("c", "SecretTool", {}), {"model": "secret-model", "output_tokens": 7}),
            ("tool", result("c", "no")),
            source_agent="beta",
            project="/srv/app-secret",
            title="About onlysecret",
            created_at=(START + timedelta(hours=1)).isoformat(),
            parent_session_id="plain",
            relation="subagent",
        ),
        session(
            HOSTILE_ID,
            ("user", text(HOSTILE), file("image/png", "url", "http://127.0.0.1:9/a.png", HOSTILE), {"id": "<i> %20"}),
            ("user", file("image/svg+xml", "bytes", "PHN2ZyBvbmxvYWQ9ImFsZXJ0KDEpIi8+"), text(HOSTILE, "injected")),
            (
                "assistant",
                text(HOSTILE) | {"type": "reasoning"},
                call("h", HOSTILE, {"command": HOSTILE, HOSTILE: HOSTILE, "prompt": HOSTILE}),
                call("e", "Edit", {"path": HOSTILE, "oldText": HOSTILE, "newText": "<b>"}),
                call("t", "Todo", {"todos": [{"content": HOSTILE, "status": HOSTILE}]}),
                {"model": HOSTILE, "output_tokens": 5},
            ),
            ("tool", result("h", HOSTILE)),
            ("system", {"content": HOSTILE}),
            title=HOSTILE,
            project=HOSTILE,
            git_branch=HOSTILE,
        ),
    )
    rewound = [
        record(0, "first question", session="rewound"),
        record(1, "first answer", session="rewound"),
        record(2, "wrong turn", session="rewound"),
        record(3, "wrong answer", session="rewound"),
        record(4, "right turn", session="rewound", parentUuid="rewound-u1"),
    ]
    for last in ("draft answer", "final answer"):
        write_session(folder, lines(*rewound, record(5, last, session="rewound")), "rewound")
        archive.sync("claude-code", path=folder)
