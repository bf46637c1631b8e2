"""Write the samples of clients that cannot run against a scripted model: `PYTHONPATH=tests python -m samples.write`."""

import json
import shutil
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime

from pond_core.adapters import iso_time, json_lines
from samples import story
from support.environment import SAMPLES

START = 1_767_261_600
TABLE = f"{story.PROJECT}/tides.csv"
CSV = story.FILES["tides.csv"]
CODE = "assert all(float(row.split(',')[1]) > 0 for row in open('tides.csv').readlines()[1:])"
REPAIR = f"print(open('tides.csv').read().replace({story.WRONG!r}, {story.RIGHT!r}))"
REPAIRED = CSV.replace(story.WRONG, story.RIGHT)
CHART = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 8 4"><path d="M0 2Q2 0 4 2T8 2"/></svg>\n'


def id_of(*names):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(names)))


def time_at(step):
    return iso_time(datetime.fromtimestamp(START + 7 * step, UTC))


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else json.dumps(data, indent=1).encode() + b"\n")


def chatgpt_chat(title, messages):
    """Each message hangs below the one before it, unless that one is `abandoned`."""
    parent = id_of(title)
    mapping = {parent: {"id": parent, "message": None, "parent": None, "children": []}}
    for step, message in enumerate(messages):
        key, abandoned = id_of(title, step), message.pop("abandoned", False)
        message |= {"id": key, "create_time": START + 7.25 * step, "status": "finished_successfully", "weight": 1.0}
        mapping[key] = {"id": key, "message": message, "parent": parent, "children": []}
        mapping[parent]["children"].append(key)
        parent = parent if abandoned else key
    ids = dict.fromkeys(("conversation_id", "id"), id_of("chatgpt", title))
    times = {"create_time": START, "update_time": START + 7.25 * len(messages)}
    return {"title": title, **times, "mapping": mapping, "current_node": parent, "is_archived": False, **ids}


def chatgpt(root):
    def node(role, kind, *, to="all", metadata=None, **content):
        author = {"role": role, "name": "python" if role == "tool" else None, "metadata": {}}
        metadata = metadata or ({"model_slug": "gpt-5"} if role == "assistant" else {})
        return {"author": author, "content": {"content_type": kind, **content}, "recipient": to, "metadata": metadata}

    hidden, chart = {"is_visually_hidden_from_conversation": True}, "file-T1deChart0001"
    files = [
        {"id": chart, "name": "chart.svg", "mime_type": "image/svg+xml"},
        {"id": "file-T1deTable0001", "name": "tides.csv", "mime_type": "text/csv"},
    ]
    picture = {"content_type": "image_asset_pointer", "asset_pointer": f"file-service://{chart}", "width": 8}
    fix = [
        node("system", "text", parts=[""], metadata=hidden),
        node("user", "user_editable_context", user_profile="I sail.", user_instructions="Be brief.", metadata=hidden),
        node("user", "multimodal_text", parts=[picture, story.FIX], metadata={"attachments": files}),
        node("assistant", "thoughts", thoughts=[{"summary": "Planning", "content": story.THOUGHT}]),
        node("assistant", "code", to="python", language="python", text=CODE),
        node("tool", "system_error", name="AssertionError", text="AssertionError"),
        node("assistant", "code", to="python", language="python", text=REPAIR),
        node("tool", "execution_output", text=REPAIRED),
        node("assistant", "text", parts=[story.FIXED]),
        node("user", "text", parts=[story.ASK_AGAIN]),
        node("assistant", "text", parts=["Perhaps Saint-Malo."]) | {"abandoned": True},
        node("assistant", "text", parts=[story.RECALLED]),
    ]
    aside = [node("user", "text", parts=[story.ASIDE]), node("assistant", "text", parts=[story.ASIDE_ANSWER])]
    put(root / "conversations.json", [chatgpt_chat("Tide table", fix), chatgpt_chat("Marées", aside)])
    put(root / f"{chart}-chart.svg", CHART.encode())
    put(root / "user.json", {"id": "user-ada", "email": "ada@example.com"})


def claude_chat(name, messages):
    for step, message in enumerate(messages):
        parent = id_of("claude", name, step - 1) if step else "00000000-0000-4000-8000-000000000000"
        message |= {"uuid": id_of("claude", name, step), "parent_message_uuid": parent, "created_at": time_at(step)}
    times = {"created_at": time_at(0), "updated_at": time_at(len(messages))}
    return {"uuid": id_of("claude", name), "name": name, **times, "account": {"uuid": id_of("ada")}} | {
        "chat_messages": messages
    }


def claude_ai(root):
    def said(sender, text, *before, **more):
        content = [*before, {"type": "text", "text": text, "citations": []}]
        return {"sender": sender, "text": text, "content": content, "attachments": [], "files": []} | more

    def used(call_id, code, output, failed):
        result = {"tool_use_id": call_id, "content": [{"type": "text", "text": output}], "is_error": failed}
        return [
            {"type": "tool_use", "id": call_id, "name": "repl", "input": {"code": code}},
            {"type": "tool_result", "name": "repl", **result},
        ]

    table = {"file_name": "tides.csv", "file_size": 60, "file_type": "text/csv", "extracted_content": CSV}
    work = [
        {"type": "thinking", "thinking": story.THOUGHT, "summaries": [{"summary": "Planning"}]},
        *used("toolu_01", CODE, "AssertionError", True),
        *used(None, REPAIR, REPAIRED, False),
    ]
    fix = [
        said("human", story.FIX, attachments=[table], files=[{"file_name": "tides.csv"}, {"file_name": "chart.png"}]),
        said("assistant", story.FIXED, *work),
        said("human", story.ASK_AGAIN),
        said("assistant", story.RECALLED),
    ]
    aside = [said("human", story.ASIDE, content=[]), said("assistant", story.ASIDE_ANSWER, content=[])]
    put(root / "conversations.json", [claude_chat("Tide table", fix), claude_chat("Marées", aside)])
    put(root / "users.json", [{"uuid": id_of("ada"), "full_name": "Ada", "email_address": "ada@example.com"}])


def cursor_rows(name, bubbles, **more):
    """A chat's rows. A bubble that is `dropped` keeps its row, and leaves the composer's list."""
    chat, listed = id_of("cursor", name), []
    for step, bubble in enumerate(bubbles):
        header = {"bubbleId": id_of("cursor", name, step), "type": bubble["type"]}
        listed += [] if bubble.pop("dropped", False) else [header]
        yield f"bubbleId:{chat}:{header['bubbleId']}", {"_v": 3, **header, "createdAt": time_at(step), **bubble}
    yield f"checkpointId:{chat}:{id_of(name)}", {"files": [], "newlyCreatedFolders": []}
    composer = {"_v": 10, "composerId": chat, "name": name, "createdAt": START * 1000, "createdOnBranch": "main"}
    place = {"workspaceIdentifier": {"uri": {"fsPath": story.PROJECT}}}
    yield f"composerData:{chat}", composer | place | {"fullConversationHeadersOnly": listed} | more


def cursor_editor(root):
    def asked(text):
        return {"type": 1, "text": text, "modelInfo": {"modelName": "gpt-5"}}

    def answered(text, tokens):
        return {"type": 2, "text": text, "tokenCount": {"inputTokens": tokens, "outputTokens": len(text)}}

    def used(call_id, name, args, **outcome):
        status = "error" if "error" in outcome else "completed"
        tool = {"toolCallId": call_id, "name": name, "rawArgs": json.dumps(args), "status": status}
        return {"type": 2, "text": "", "toolFormerData": tool | {key: json.dumps(one) for key, one in outcome.items()}}

    edit = {"file_path": TABLE, "old_string": story.WRONG, "new_string": story.RIGHT}
    fix = [
        asked(story.FIX),
        {"type": 2, "text": story.STARTING, "thinking": {"text": story.THOUGHT}},
        used("call_1", "run_terminal_cmd", {"command": story.CHECK}, error={"message": story.FAILURE}),
        used("call_2", "read_file", {"target_file": TABLE}, result={"contents": CSV}),
        used("call_3", "search_replace", edit, result={"linesAdded": 1, "linesRemoved": 1}),
        used("call_4", "run_terminal_cmd", {"command": story.CHECK}, result={"output": story.SUCCESS}),
        answered(story.FIXED, 1880),
        asked("Have a helper find the lowest tide.") | {"dropped": True},
        asked(story.DELEGATE),
        answered(story.REPORTED, 2300),
    ]
    parent = {"parentComposerId": id_of("cursor", "Tide table"), "subagentTypeName": "explore"}
    rows = [
        *cursor_rows("Tide table", fix),
        *cursor_rows(story.TASK_NAME, [asked(story.TASK), answered(story.FINDING, 400)], subagentInfo=parent),
    ]
    (root / "User/globalStorage").mkdir(parents=True)
    with closing(sqlite3.connect(root / "User/globalStorage/state.vscdb")) as database, database:
        for table in ("ItemTable", "cursorDiskKV"):
            database.execute(f"CREATE TABLE {table} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
        packed = [(key, json.dumps(value, ensure_ascii=False)) for key, value in rows]
        database.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", packed)


def cursor_transcripts(root):
    def line(role, text, *calls):
        uses = [{"type": "tool_use", "name": name, "input": args} for name, args in calls]
        text = f"<user_query>\n{text}\n</user_query>" if role == "user" else text
        return {"role": role, "message": {"content": [{"type": "text", "text": text}, *uses]}}

    edit = {"path": TABLE, "old_string": story.WRONG, "new_string": story.RIGHT}
    fix = [
        line("user", story.FIX),
        line("assistant", story.STARTING, ("Shell", {"command": story.CHECK}), ("Read", {"path": TABLE})),
        line("assistant", f"{story.DIAGNOSIS}\n\n[REDACTED]", ("StrReplace", edit)),
        line("assistant", story.FIXED),
        line("user", story.DELEGATE),
        line("assistant", "[REDACTED]", ("Task", {"description": story.TASK_NAME, "prompt": story.TASK})),
        line("assistant", story.REPORTED),
    ]
    child = [line("user", story.TASK), line("assistant", story.FINDING, ("Read", {"path": TABLE}))]
    folder = root / "projects/home-ada-tides/agent-transcripts" / id_of("transcript")
    put(folder / f"{folder.name}.jsonl", json_lines(fix))
    put(folder / "subagents" / f"{id_of('transcript', 'child')}.jsonl", json_lines(child))


WRITERS = {
    "chatgpt-export/written": chatgpt,
    "claude-ai-export/written": claude_ai,
    "cursor/written-editor": cursor_editor,
    "cursor/written-transcripts": cursor_transcripts,
}

if __name__ == "__main__":
    for place, write in WRITERS.items():
        shutil.rmtree(SAMPLES / place, ignore_errors=True)
        write(SAMPLES / place)
