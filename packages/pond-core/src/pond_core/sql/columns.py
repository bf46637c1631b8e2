"""The public columns of each view. Changing this table changes what users' queries may rely on."""

from pond_core.model.records import TOKEN_FIELDS

COLUMNS = {
    "sessions": (
        *("session_id", "parent_session_id", "parent_message_id", "source_agent", "created_at", "project", "options"),
        *("title", "preview", "updated_at", "message_count", "git_branch", "repository", "host", "relation"),
    ),
    "messages": (
        *("session_id", "message_id", "timestamp", "role", "source_agent", "project", "content", "search_text"),
        *("embedding_model", "options", "seq", "parent_id", "model", "response_id", *TOKEN_FIELDS),
        *("compaction", "replayed", "superseded"),
    ),
    "parts": (
        *("session_id", "message_id", "id", "ordinal", "type", "provenance", "tool_name", "call_id", "is_failure"),
        *("variant_data", "options", "text", "role", "timestamp", "source_agent", "project", "replayed", "superseded"),
    ),
}
