from .access.repository import Repository
from .access.scope import Scope
from .access.tokens import Token, Tokens
from .archive import Archive
from .config import Config
from .context import Progress
from .errors import (
    AlreadyExists,
    AmbiguousId,
    Conflict,
    InvalidRequest,
    NotFound,
    PondError,
    RestoreUnsupported,
    StorageError,
    UnknownAdapter,
    UnsupportedStore,
    VerificationFailed,
    WriteFailed,
)
from .model.parts import (
    File,
    FileData,
    Part,
    Reasoning,
    Text,
    ToolApprovalRequest,
    ToolApprovalResponse,
    ToolCall,
    ToolResult,
)
from .model.records import Message, Session, Transcript
from .operations.adapters import AdaptersReport
from .operations.copy import CopyReport, CopyRequest
from .operations.erase import EraseReport, EraseRequest, LiftRequest, TombstoneList, TombstonesRequest
from .operations.export import ExportRequest, ExportResponse
from .operations.filters import Filters, ProjectMatch
from .operations.messages import MessageView
from .operations.pages import GetMessageRequest, GetMessageResponse, GetSessionRequest, GetSessionResponse
from .operations.recall import Pointer, RecallRequest, RecallResponse
from .operations.resume import RestoredSession, ResumeRequest, ResumeResponse
from .operations.search import Coverage, Match, SearchRequest, SearchResponse, SessionHit
from .operations.secrets import RedactReport, RedactRequest, SecretsReport, SecretsRequest
from .operations.sessions import SessionsRequest, SessionsResponse, SessionSummary
from .operations.sql import SqlRequest, SqlResponse
from .operations.status import HostStatus, StatusRequest, StatusResponse
from .operations.style import Renderable, Style
from .operations.sync import (
    IngestReport,
    IngestRequest,
    OptimizeReport,
    OptimizeRequest,
    RebuildReport,
    RebuildRequest,
    SyncReport,
    SyncRequest,
)
from .operations.transcripts import Block, Entry, TranscriptPage, TranscriptPageRequest
from .operations.usage import ActivityRequest, ActivityResponse, ToolActivity, UsageRequest, UsageResponse, UsageRow
from .operations.verify import VerifyReport, VerifyRequest
from .verify.probe import StorageReport, check_storage
from .wire import from_json, to_json

__all__ = [
    "ActivityRequest",
    "ActivityResponse",
    "AdaptersReport",
    "AlreadyExists",
    "AmbiguousId",
    "Archive",
    "Block",
    "Config",
    "Conflict",
    "CopyReport",
    "CopyRequest",
    "Coverage",
    "Entry",
    "EraseReport",
    "EraseRequest",
    "ExportRequest",
    "ExportResponse",
    "File",
    "FileData",
    "Filters",
    "GetMessageRequest",
    "GetMessageResponse",
    "GetSessionRequest",
    "GetSessionResponse",
    "HostStatus",
    "IngestReport",
    "IngestRequest",
    "InvalidRequest",
    "LiftRequest",
    "Match",
    "Message",
    "MessageView",
    "NotFound",
    "OptimizeReport",
    "OptimizeRequest",
    "Part",
    "Pointer",
    "PondError",
    "Progress",
    "ProjectMatch",
    "Reasoning",
    "RebuildReport",
    "RebuildRequest",
    "RecallRequest",
    "RecallResponse",
    "RedactReport",
    "RedactRequest",
    "Renderable",
    "Repository",
    "RestoreUnsupported",
    "RestoredSession",
    "ResumeRequest",
    "ResumeResponse",
    "Scope",
    "SearchRequest",
    "SearchResponse",
    "SecretsReport",
    "SecretsRequest",
    "Session",
    "SessionHit",
    "SessionSummary",
    "SessionsRequest",
    "SessionsResponse",
    "SqlRequest",
    "SqlResponse",
    "StatusRequest",
    "StatusResponse",
    "StorageError",
    "StorageReport",
    "Style",
    "SyncReport",
    "SyncRequest",
    "Text",
    "Token",
    "Tokens",
    "TombstoneList",
    "TombstonesRequest",
    "ToolActivity",
    "ToolApprovalRequest",
    "ToolApprovalResponse",
    "ToolCall",
    "ToolResult",
    "Transcript",
    "TranscriptPage",
    "TranscriptPageRequest",
    "UnknownAdapter",
    "UnsupportedStore",
    "UsageRequest",
    "UsageResponse",
    "UsageRow",
    "VerificationFailed",
    "VerifyReport",
    "VerifyRequest",
    "WriteFailed",
    "check_storage",
    "from_json",
    "to_json",
]
