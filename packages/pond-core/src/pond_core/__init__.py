"""Pond keeps every AI agent session in storage you own, and gives it back. Start at `Archive.open`."""
# ruff: noqa: F403

from pond_core.access.scope import Scope as Scope
from pond_core.access.tokens import *
from pond_core.archive import Archive as Archive
from pond_core.config import Config as Config
from pond_core.context import Progress as Progress
from pond_core.erase.requests import *
from pond_core.errors import *
from pond_core.model.parts import *
from pond_core.model.records import *
from pond_core.query.requests import *
from pond_core.reports.requests import *
from pond_core.restore.requests import *
from pond_core.search.requests import *
from pond_core.sql.requests import *
from pond_core.style import Renderable as Renderable
from pond_core.style import Style as Style
from pond_core.sync.requests import *
from pond_core.transfer.requests import *
from pond_core.verify.probe import check_storage as check_storage
from pond_core.verify.requests import *
from pond_core.wire import from_json as from_json
from pond_core.wire import to_json as to_json
