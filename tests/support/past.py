"""A small archive of past sessions for the hosts to find, and a server over it."""

import shlex

from pond_core import Archive

FACT = "HERON_LEASE_TTL in billing/lease_keeper.py must stay at 47 seconds, or the ledger double-charges."
QUESTION = "What did we settle on for HERON_LEASE_TTL in billing/lease_keeper.py?"
KEY = "ghp_" + "Zq7Lm2Xv9Kd4" * 3
LONG_SQL = "SELECT repeat('é', 400), a.session_id, b.session_id AS other FROM sessions a, sessions b, sessions c"
PORT = 9797
# session id: (source agent, project, what the user said)
SESSIONS = {
    "from-claude": ("claude-code", "/srv/billing", FACT),
    "from-hermes": ("hermes", "/srv/billing", "The osprey rollout is on Friday."),
    "main-dm": ("openclaw", "agent:main:dm", "The osprey nest is on the mast."),
    "main-dm2": ("openclaw", "agent:main:dm2", "The osprey feeder is empty."),
    "other-dm": ("openclaw", "agent:main2:dm", "The osprey budget is confidential."),
    "helper": ("openclaw/subagent", "agent:main:subagent:1", "The osprey chicks have hatched."),
    "helpers-helper": ("openclaw/subagent", "agent:main2:subagent:2", "The osprey eggs were speckled."),
    "others-helper": ("openclaw/subagent", "agent:main:subagent:3", "The osprey caught a trout."),
    "leaky": ("codex-cli", "/srv/ci", f"The publish job in ci/publish_wheels.sh logs in with {KEY} now."),
}
SPAWNED_BY = {"helper": "main-dm", "helpers-helper": "helper", "others-helper": "main-dm2"}


def archive_the_past(store):
    events = []
    for session_id, (agent, project, text) in SESSIONS.items():
        keys = {"session_id": session_id, "message_id": f"m-{session_id}"}
        when = "2026-01-02T03:04:05Z"
        session = {"id": session_id, "source_agent": agent, "project": project, "created_at": when}
        if parent := SPAWNED_BY.get(session_id):
            session |= {"parent_session_id": parent, "relation": "subagent"}
        message = {"id": keys["message_id"], "session_id": session_id, "role": "user", "timestamp": when}
        part = keys | {"id": "p", "ordinal": 0, "type": "text", "provenance": "conversational", "text": text}
        events += [
            {"kind": kind, "data": data} for kind, data in (("session", session), ("message", message), ("part", part))
        ]
    with Archive.open(store) as archive:
        assert archive.ingest(events).rejected == 0
    return store


def beside_a_server(line):
    """A shell line that runs `line` while `pond serve` answers on its default port. For a loopback-only namespace."""
    wait = (
        "import socket, time\nfor _ in range(1200):\n"
        f"    if not socket.socket().connect_ex(('127.0.0.1', {PORT})): break\n    time.sleep(0.1)"
    )
    return f"pond serve >serve.log 2>&1 & server=$!; python -c {shlex.quote(wait)}; {line}; s=$?; kill $server; exit $s"
