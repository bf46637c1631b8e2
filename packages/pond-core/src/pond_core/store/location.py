"""Where a store is."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from attrs import field, frozen

from pond_common.folders import expand_home, user_dir
from pond_core.config import Config


@frozen
class Location:
    """`uri` is a folder's absolute path or an object store's URL. `options` may hold credentials: never show them."""

    uri: str
    options: dict[str, str] = field(factory=dict, repr=False)

    @classmethod
    def resolve(cls, given: str | Path | None, config: Config, env: Mapping[str, str]) -> "Location":
        """The given location, else the configured one, else the user's data folder."""
        text = str(given or config.storage.path or user_dir("data", env))
        if text.startswith("file://"):
            text = unquote(urlsplit(text).path)
        if "://" not in text:
            return cls(str(expand_home(text, env).absolute()))
        from pond_core.store.remote import remote_location

        return remote_location(text, config, env)

    @property
    def folder(self) -> Path | None:
        """The store's folder, if it is on a file system."""
        return None if "://" in self.uri else Path(self.uri)

    def without_secrets(self, message: str) -> str:
        """An error's text, which may quote a request, with every option that could be a credential blanked."""
        for name, value in self.options.items():
            if value and not name.endswith(("endpoint", "region", "allow_http", "account_name", "_request")):
                message = message.replace(value, "***")
        return message
