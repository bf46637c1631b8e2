"""Everything that an adapter needs to read and restore sessions."""

import inspect
import typing

from pond_common.folders import home_dir as home_dir
from pond_common.paths import is_absolute as is_absolute
from pond_core.adapters.exports import ExportAdapter as ExportAdapter
from pond_core.adapters.fields import as_count as as_count
from pond_core.adapters.fields import as_label as as_label
from pond_core.adapters.fields import as_list as as_list
from pond_core.adapters.fields import as_object as as_object
from pond_core.adapters.fields import as_str as as_str
from pond_core.adapters.fields import as_time as as_time
from pond_core.adapters.fields import epoch_ms as epoch_ms
from pond_core.adapters.fields import iso_time as iso_time
from pond_core.adapters.fields import source_options as source_options
from pond_core.adapters.fields import take_bool as take_bool
from pond_core.adapters.fields import take_str as take_str
from pond_core.adapters.fields import take_text as take_text
from pond_core.adapters.fields import take_time as take_time
from pond_core.adapters.files import FoundFile as FoundFile
from pond_core.adapters.files import file_fingerprint as file_fingerprint
from pond_core.adapters.files import find_files as find_files
from pond_core.adapters.files import shell_command as shell_command
from pond_core.adapters.json_text import json_hash as json_hash
from pond_core.adapters.json_text import load_object as load_object
from pond_core.adapters.json_text import read_object as read_object
from pond_core.adapters.json_text import unpack_json as unpack_json
from pond_core.adapters.jsonl import Record as Record
from pond_core.adapters.jsonl import RecordParser as RecordParser
from pond_core.adapters.jsonl import json_lines as json_lines
from pond_core.adapters.jsonl import unknown_record as unknown_record
from pond_core.adapters.marks import command_output as command_output
from pond_core.adapters.marks import mark_spilled as mark_spilled
from pond_core.adapters.marks import message_after as message_after
from pond_core.adapters.marks import notice as notice
from pond_core.adapters.marks import shell_input as shell_input
from pond_core.adapters.marks import slash_command as slash_command
from pond_core.adapters.parts import data_url as data_url
from pond_core.adapters.parts import file_from_url as file_from_url
from pond_core.adapters.parts import mark_injected as mark_injected
from pond_core.adapters.parts import split_injected as split_injected
from pond_core.adapters.protocol import Adapter as Adapter
from pond_core.adapters.protocol import Advisor as Advisor
from pond_core.adapters.protocol import Claimant as Claimant
from pond_core.adapters.protocol import FormatJudge as FormatJudge
from pond_core.adapters.protocol import NativeRestorer as NativeRestorer
from pond_core.adapters.protocol import Original as Original
from pond_core.adapters.protocol import ProjectJudge as ProjectJudge
from pond_core.adapters.protocol import Renderer as Renderer
from pond_core.adapters.protocol import RestoredFile as RestoredFile
from pond_core.adapters.protocol import Skipped as Skipped
from pond_core.adapters.protocol import SlugReader as SlugReader
from pond_core.adapters.protocol import Source as Source
from pond_core.adapters.protocol import Target as Target
from pond_core.adapters.protocol import hookimpl as hookimpl
from pond_core.adapters.sqlite import Snapshot as Snapshot
from pond_core.adapters.sqlite import sqlite_snapshot as sqlite_snapshot
from pond_core.model.events import Checkpoint as Checkpoint
from pond_core.model.events import Event as Event
from pond_core.model.events import Problem as Problem
from pond_core.model.events import Retract as Retract
from pond_core.model.events import SessionUpdate as SessionUpdate
from pond_core.model.events import Unread as Unread
from pond_core.model.json import dump_json as dump_json
from pond_core.model.json import load_json as load_json
from pond_core.model.notices import Notice as Notice
from pond_core.model.parts import File as File
from pond_core.model.parts import FileData as FileData
from pond_core.model.parts import Json as Json
from pond_core.model.parts import JsonObject as JsonObject
from pond_core.model.parts import Part as Part
from pond_core.model.parts import Provenance as Provenance
from pond_core.model.parts import Reasoning as Reasoning
from pond_core.model.parts import Text as Text
from pond_core.model.parts import ToolApprovalRequest as ToolApprovalRequest
from pond_core.model.parts import ToolApprovalResponse as ToolApprovalResponse
from pond_core.model.parts import ToolCall as ToolCall
from pond_core.model.parts import ToolResult as ToolResult
from pond_core.model.records import Message as Message
from pond_core.model.records import Relation as Relation
from pond_core.model.records import Role as Role
from pond_core.model.records import Session as Session
from pond_core.model.records import Transcript as Transcript

if not typing.TYPE_CHECKING:  # type checkers go by `as`
    __all__ = sorted(name for name, value in globals().items() if name[0] != "_" and not inspect.ismodule(value))
