"""Settings, from the environment, then the configuration file, then the defaults."""

import os
import re
import socket
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from attrs import Factory, evolve, field, frozen

from pond_common.folders import user_dir
from pond_core.errors import InvalidRequest

_SWITCH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


@frozen(kw_only=True)
class StorageConfig:
    """`options` go to the object store's client: `aws_endpoint`, `aws_region`, `aws_access_key_id` and the like."""

    path: str | None = None
    options: dict[str, str] = field(factory=dict, repr=False)


@frozen(kw_only=True)
class AdapterConfig:
    """`path` names roots to read beside the client's default ones."""

    enabled: bool = True
    path: str | list[str] = Factory(list)


@frozen(kw_only=True)
class SyncConfig:
    """`host` is this machine's name in the archive. Projects at or below `exclude_projects` are never archived."""

    host: str = Factory(socket.gethostname)
    exclude_projects: list[str] = Factory(list)


@frozen(kw_only=True)
class RecallConfig:
    """The hook recalls from the prompt's own repository, and from projects at or below `also_from`. `*` is all."""

    also_from: list[str] = Factory(list)


@frozen(kw_only=True)
class EmbeddingsConfig:
    """`model` is a name on Hugging Face or a local folder."""

    enabled: bool = False
    model: str = "Xenova/all-MiniLM-L6-v2"


@frozen(kw_only=True)
class MaintenanceConfig:
    """`cleanup_older_than` is how long an old table version stays, for readers that may still use it."""

    cleanup_older_than: str = "2m"

    @property
    def retention(self) -> timedelta:
        if not (match := re.fullmatch(r"(\d{1,6})([smhd])", self.cleanup_older_than)):
            raise InvalidRequest("maintenance.cleanup_older_than must be a duration such as 90s, 10m, 1h or 7d")
        return timedelta(seconds=int(match[1]) * _SECONDS[match[2]])


@frozen(kw_only=True)
class SecretsConfig:
    """`mask` hides likely credentials from agents and pages."""

    mask: bool = True


@frozen(kw_only=True)
class Price:
    """US dollars per million tokens."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


@frozen(kw_only=True)
class Config:
    """The configuration file's tables."""

    storage: StorageConfig = Factory(StorageConfig)
    adapters: dict[str, AdapterConfig] = Factory(dict)
    sync: SyncConfig = Factory(SyncConfig)
    recall: RecallConfig = Factory(RecallConfig)
    embeddings: EmbeddingsConfig = Factory(EmbeddingsConfig)
    maintenance: MaintenanceConfig = Factory(MaintenanceConfig)
    secrets: SecretsConfig = Factory(SecretsConfig)
    prices: dict[str, Price] = Factory(dict)

    @classmethod
    def load(cls, file: str | Path | None = None, env: Mapping[str, str] | None = None) -> "Config":
        """Read `file`, else `POND_CONFIG_FILE`, else the default file if there is one, and apply the environment."""
        env = os.environ if env is None else env
        named = file or env.get("POND_CONFIG_FILE")
        path = Path(named) if named else user_dir("config", env) / "config.toml"
        config = _read(path) if named or path.exists() else cls()
        if storage := env.get("POND_STORAGE_PATH"):
            config = evolve(config, storage=evolve(config.storage, path=storage))
        if switch := env.get("POND_EMBEDDINGS_ENABLED"):
            if switch.lower() not in _SWITCH:
                raise InvalidRequest(f"POND_EMBEDDINGS_ENABLED is {switch!r}; set it to 1 or 0")
            config = evolve(config, embeddings=evolve(config.embeddings, enabled=_SWITCH[switch.lower()]))
        return config


def _read(path: Path) -> Config:
    import tomllib

    from pond_core.wire import from_json

    try:
        return from_json(Config, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError, InvalidRequest) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InvalidRequest(f"cannot use the configuration in {path}: {reason}") from error
