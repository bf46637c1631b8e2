"""A systemd user unit, which keeps `pond serve --with-sync` running."""

import re
import shlex
from pathlib import Path

from pond_cli.setup import edits
from pond_cli.setup.schedulers.base import Job, Scheduler, Trouble, failure
from pond_common.folders import user_dir

_THROUGH_SH = ("/bin/sh", "-c", 'exec "$@"', "pond")


class Systemd(Scheduler):
    name, program = "systemd", "systemctl"
    _UNIT = "pond.service"

    @property
    def place(self) -> str:
        return str(user_dir("config", self._env).parent / "systemd" / "user" / self._UNIT)

    @property
    def log(self) -> str:
        return f"journalctl --user -u {self._UNIT}"

    def is_usable(self) -> bool:
        """Containers and some remote logins have the program, but no user manager behind it."""
        return super().is_usable() and self._try("--user", "show-environment").returncode == 0

    def entry(self, job: Job) -> str:
        # systemd refuses quotes and the like in a program's path, and reads `$` there by other rules than in arguments.
        is_plain = re.fullmatch(r"[\w/.+@ -]+", job.watching[0])
        words = job.watching if is_plain else [*_THROUGH_SH, *job.watching]
        lines = [
            "[Unit]",
            "Description=Pond: keep the archive of AI agent sessions current",
            "",
            "[Service]",
            "Type=exec",
            "ExecStart=" + " ".join(self._quoted(word.replace("$", "$$")) for word in words),
            *(f"Environment={self._quoted(f'{name}={value}')}" for name, value in job.env.items()),
            "KillMode=mixed",
            "Restart=on-failure",
            "RestartSec=30",
            "Nice=5",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "\n".join(lines) + "\n"

    def installed(self) -> str | None:
        return edits.read(Path(self.place))

    def _program_in(self, entry: str) -> str:
        words = shlex.split(re.findall(r"(?m)^ExecStart=(.*)", entry)[-1])
        return re.sub(r"([$%])\1", r"\1", words[len(_THROUGH_SH) if words[0] == _THROUGH_SH[0] else 0])

    def _trouble(self) -> Trouble | None:
        if (active := self._try("--user", "is-active", self._UNIT)).returncode:
            state = " ".join((active.stdout or active.stderr).split()) or "inactive"
            return self._stopped("it fails, and is started again and again" if state == "activating" else state)
        if self._try("--user", "is-enabled", self._UNIT).returncode:
            return Trouble("The job is not enabled, so systemd will not start it at the next login.")
        return None

    def start(self, job: Job) -> None:
        edits.write(Path(self.place), self.entry(job))
        self._do("--user", "daemon-reload")
        self._do("--user", "enable", self._UNIT)
        self._do("--user", "restart", self._UNIT)

    def stop(self) -> None:
        done = self._try("--user", "disable", "--now", self._UNIT)
        if done.returncode and self._try("--user", "is-active", self._UNIT).returncode == 0:
            raise failure(done)
        edits.write(Path(self.place), None)
        self._try("--user", "daemon-reload")

    @staticmethod
    def _quoted(word: str) -> str:
        escaped = word.translate({ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n", ord("%"): "%%"})
        return escaped if shlex.quote(word) == word else f'"{escaped}"'
