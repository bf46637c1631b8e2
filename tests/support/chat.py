"""Made-up conversations in OpenAI's message format."""

import itertools
import json

_ids = itertools.count(1)


def user(text):
    return [{"role": "user", "content": text}]


def assistant(text):
    return [{"role": "assistant", "content": text}]


def call(name, result="ok", **arguments):
    """A tool call and its result, unless that is None."""
    call_id = f"call_{next(_ids)}"
    function = {"name": name, "arguments": json.dumps(arguments)}
    asked = {"role": "assistant", "content": None, "tool_calls": [{"id": call_id, "function": function}]}
    content = result if isinstance(result, str) else json.dumps(result)
    return [asked] if result is None else [asked, {"role": "tool", "tool_call_id": call_id, "content": content}]


def run(command, output="", status=0):
    return call("terminal", {"output": output, "exit_code": status}, command=command)


def write(path):
    return call("write_file", {"bytes_written": 1}, path=str(path), content="x")


def chat(*steps):
    return [message for step in steps for message in step]
