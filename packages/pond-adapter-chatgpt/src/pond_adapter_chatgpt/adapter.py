"""A ChatGPT conversation: a tree of nodes, of which `current_node` ends the branch on screen."""

from collections import defaultdict
from collections.abc import Iterator

from pond_core import adapters as pond


class ChatGPTAdapter(pond.ExportAdapter):
    name = "chatgpt-export"
    version = 4
    bookkeeping = (
        "header",
        "content/text",
        "content/thoughts",
        "content/*_editable_context",
        "part/*_asset_pointer",
    )  # where they are empty
    scaffolding = ("mapping.*.message.metadata._cite_metadata", "mapping.*.message.metadata.citations")
    duplicates = ("mapping.*.message.metadata.user_context_message_data",)
    id_keys = ("conversation_id", "id")
    messages_key = "mapping"
    updated_key = "update_time"

    def convert(self, session_id: str, conversation: pond.JsonObject) -> Iterator[pond.Event]:
        from pond_adapter_chatgpt.messages import convert_node

        mapping = pond.as_object(conversation.get("mapping"))
        nodes = {key: mapping.pop(key) for key, node in list(mapping.items()) if key and type(node) is dict}
        yield pond.Session(
            id=session_id,
            source_agent=self.name,
            title=pond.take_str(conversation, "title"),
            created_at=pond.take_time(conversation, "create_time"),
            options=pond.source_options(conversation),
        )
        if not any(node.get("message") for node in nodes.values()):
            yield pond.Unread("header")
        # A result names no call: it hangs below it, or below another of its results.
        open_calls: dict[str | None, str | None] = {}
        for key in _in_order(nodes, pond.as_str(conversation.get("current_node"))):
            call_id = open_calls.get(pond.as_str(nodes[key].get("parent")))
            message = convert_node(session_id, key, nodes[key], call_id)
            if any(isinstance(part, pond.ToolCall) for part in message.parts):
                open_calls[key] = key
            elif message.role in ("tool", "system"):
                open_calls[key] = call_id
            yield message
            yield from _remarks(message, pond.as_object(nodes[key].get("message")))


def _remarks(message: pond.Message, rest: pond.JsonObject) -> Iterator[pond.Event]:
    """What there is to say of the `rest` of a record, which gave no part."""
    content, metadata = pond.as_object(rest.get("content")), pond.as_object(rest.get("metadata"))
    is_read = message.content or any(getattr(part, "result", True) is not None for part in message.parts)
    if not is_read and any(value for key, value in content.items() if key != "content_type"):
        kind = content.get("content_type", "text")
        yield pond.Unread("text/no-content" if kind == "text" and "parts" not in content else f"content/{kind}")
    for block in filter(pond.as_object, pond.as_list(content.get("parts"))):
        yield pond.Unread(f"part/{block.get('content_type')}")
    if pond.as_object(metadata.get("finish_details")).get("type") == "interrupted":
        yield pond.message_after(message, "aborted", content=pond.notice("aborted"))


def _in_order(nodes: dict[str, pond.JsonObject], current: str | None) -> list[str]:
    """Parents before their children, and abandoned branches before the visible one."""
    parents = {
        key: parent if (parent := pond.as_str(node.get("parent"))) in nodes else None for key, node in nodes.items()
    }
    visible: set[str] = set()
    while current in nodes and current is not None and current not in visible:
        visible.add(current)
        current = parents[current]
    children: dict[str | None, list[str]] = defaultdict(list)
    for key, parent in parents.items():
        children[parent].append(key)
    for parent, siblings in children.items():
        listed = pond.as_list(nodes[parent].get("children")) if parent else []
        siblings.sort(key=lambda key: (key in visible, listed.index(key) if key in listed else 0), reverse=True)
    ordered, pending = [], children[None]
    while pending:
        ordered.append(pending.pop())
        pending += children[ordered[-1]]
    reached = set(ordered)
    return [key for key in nodes if key not in reached] + ordered  # the first are in a cycle
