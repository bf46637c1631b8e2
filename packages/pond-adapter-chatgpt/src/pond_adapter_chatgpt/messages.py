"""One node of a ChatGPT conversation as a message. Each function takes what it uses out of the node."""

from pond_adapter_chatgpt.citations import with_links
from pond_core.adapters import (
    File,
    FileData,
    Json,
    JsonObject,
    Message,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    as_list,
    as_object,
    as_str,
    json_hash,
    mark_injected,
    source_options,
    take_str,
    take_text,
    take_time,
)

# Where content without `parts` has its text, and those kinds of content that neither side wrote in this conversation.
_TEXT_KEYS = ("text", "result", "content", "user_profile", "user_instructions", "model_set_context")
_INJECTED = ("user_editable_context", "model_editable_context", "reasoning_recap", "system_error")


def convert_node(session_id: str, key: str, node: JsonObject, call_id: str | None) -> Message:
    record = as_object(node.get("message"))
    author, content, metadata = (as_object(record.get(name)) for name in ("author", "content", "metadata"))
    message = Message(
        id=key,
        session_id=session_id,
        role="system",
        parent_id=take_str(node, "parent"),
        timestamp=take_time(record, "create_time"),
        # A later export has more children and other metadata for the same message.
        source_hash=json_hash([author.get("role"), content]),
    )
    if message.timestamp:  # "Branch in new chat" copies messages with their ids
        message.identity = f"chatgpt:{key}:{message.timestamp}"
    role, recipient = author.get("role"), as_str(record.get("recipient"))
    if role == "tool":
        failed = content.get("content_type") == "system_error"
        result = ToolResult(call_id=call_id, name=take_str(author, "name"), is_failure=failed, result=_body(content))
        message.role, message.parts = "tool", [result]
    elif role == "assistant" and recipient not in (None, "all"):
        message.role = "assistant"
        message.parts = [ToolCall(call_id=key, name=record.pop("recipient"), params=_body(content))]
    elif role in ("user", "assistant"):
        message.role, message.parts = role, _thoughts(content) if role == "assistant" else []
        if role == "user" and (passage := as_str(metadata.get("targeted_reply"))):  # what the user quoted
            message.parts.append(Text(text="\n".join(f"> {line}" for line in passage.split("\n"))))
        message.parts += _said(content)
        if metadata.get("is_visually_hidden_from_conversation") is True or content.get("content_type") in _INJECTED:
            mark_injected(message.parts)
        if role == "assistant":
            _link_citations(message.parts, metadata)
        message.parts += _attachments(metadata, message.parts)
    elif len(parts := as_list(content.get("parts"))) == 1 and as_str(parts[0]):
        message.content = content.pop("parts")[0]
    if message.role == "assistant":
        message.model = take_str(metadata, "model_slug")
    for holder in (node, record):
        if holder.get("id") == key:
            del holder["id"]
    message.options = source_options(node)
    return message


def _link_citations(parts: list[Part], metadata: JsonObject) -> None:
    for part in parts:
        if (
            isinstance(part, Text | Reasoning)
            and part.text
            and (linked := with_links(part.text, metadata)) != part.text
        ):
            part.options = source_options(as_object(part.options.get("source")) | {"text": part.text})
            part.text = linked


def _body(content: JsonObject) -> Json:
    """What went to a tool, or came from one."""
    if parts := as_list(content.get("parts")):
        del content["parts"]
        return parts[0] if len(parts) == 1 else parts
    return next((content.pop(key) for key in _TEXT_KEYS if as_str(content.get(key))), None)


def _thoughts(content: JsonObject) -> list[Part]:
    thoughts = map(as_object, as_list(content.get("thoughts")))
    texts = ("\n".join(filter(None, (take_str(each, "summary"), take_str(each, "content")))) for each in thoughts)
    return [Reasoning(text=text) for text in texts if text]


def _said(content: JsonObject) -> list[Part]:
    parts: list[Part] = [Text(text=text) for key in _TEXT_KEYS if (text := take_str(content, key))]
    rest = []
    for block in as_list(content.get("parts")):
        if part := Text(text=block) if as_str(block) else _media(as_object(block)):
            parts.append(part)
        else:
            rest.append(block)
    if type(content.get("parts")) is list:
        content["parts"] = rest
    return parts


def _media(block: JsonObject) -> Part | None:
    """A pointer to an image or a recording, or the transcript of one."""
    if pointer := take_str(block, "asset_pointer"):
        return File(data=FileData("url", pointer), options=source_options(block))
    text = take_text(block, "text")
    return None if text is None else Text(text=text, options=source_options(block))


def _attachments(metadata: JsonObject, parts: list[Part]) -> list[Part]:
    """Uploaded files. An image is also among the parts, and gets its name here."""
    images = {part.data.value.rpartition("/")[2]: part for part in parts if isinstance(part, File) and part.data}
    files: list[Part] = []
    for attachment in map(as_object, as_list(metadata.get("attachments"))):
        if name := take_str(attachment, "name"):
            if (file := images.get(str(attachment.get("id")))) is None:
                files.append(file := File())
            file.file_name = name
            file.media_type = take_str(attachment, "mime_type") or take_str(attachment, "mimeType")
    return files
