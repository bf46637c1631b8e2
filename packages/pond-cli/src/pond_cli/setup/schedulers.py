"""The schedulers that keep the archive current across logins: systemd, launchd and cron.

The first two keep `pond serve --with-sync` running, on no port. Cron runs `pond sync`.
"""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from attrs import frozen

from pond_cli.plugins import commands
from pond_cli.setup import edits
from pond_cli.setup.launch import Launch
from pond_common.folders import expand_home, user_dir
from pond_core import InvalidRequest, PondError

DEFAULT_MINUTES = 5


@frozen
class Job:
    launch: Launch
    minutes: int = DEFAULT_MINUTES

    @property
    def env(self) -> dict[str, str]:
        return self.launch.sync_env | self.launch.env

    @property
    def watching(self) -> list[str]:
        return [*self.launch.command, "serve", "--transport", "none", "--with-sync", "--sync-every", str(self.minutes)]


class Scheduler(ABC):
    name: ClassVar[str]
    program: ClassVar[str]
    watches: ClassVar[bool] = True

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env

    @property
    @abstractmethod
    def place(self) -> str:
        """Where the schedule is written down."""

    @property
    def log(self) -> str:
        return str(user_dir("state", self._env) / "schedule.log")

    def is_usable(self) -> bool:
        has_program = shutil.which(self.program, path=self._env.get("PATH")) is not None
        return has_program and (not self.watches or "serve" in commands().found)

    def pace(self, job: Job) -> str:
        """How often the job really syncs, in words."""
        return "as clients write"

    def obstacles(self, job: Job) -> list[str]:
        """What would keep the job from syncing though it is installed, in sentences."""
        names = ", ".join(job.launch.credentials)
        return [f"The schedule cannot see {names}; put the store's keys in the configuration."] if names else []

    @abstractmethod
    def entry(self, job: Job) -> str:
        """What `start` writes down."""

    @abstractmethod
    def installed(self) -> str | None:
        """What is written down now."""

    @abstractmethod
    def is_running(self) -> bool: ...

    @abstractmethod
    def start(self, job: Job) -> None:
        """Install the job in place of any earlier one, and start it."""

    @abstractmethod
    def stop(self) -> None: ...

    def _try(self, *arguments: str, given: str = "") -> subprocess.CompletedProcess[str]:
        command = [self.program, *arguments]
        options = {"env": self._env, "timeout": 60, "encoding": "utf-8", "errors": "surrogateescape"}
        try:
            return subprocess.run(command, input=given, capture_output=True, **options)  # type: ignore[call-overload,no-any-return]
        except (OSError, subprocess.TimeoutExpired) as error:
            return subprocess.CompletedProcess(command, 127, "", str(error))

    def _do(self, *arguments: str, given: str = "") -> None:
        if (done := self._try(*arguments, given=given)).returncode:
            raise _failure(done)

    def _make_log_folder(self) -> None:
        Path(self.log).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        Path(self.log).touch(mode=0o600)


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
        words = job.watching if is_plain else ["/bin/sh", "-c", 'exec "$@"', "pond", *job.watching]
        lines = [
            "[Unit]",
            "Description=Pond: keep the archive of AI agent sessions current",
            "",
            "[Service]",
            "Type=exec",
            "ExecStart=" + " ".join(self._quoted(word.replace("$", "$$")) for word in words),
            *(f"Environment={self._quoted(f'{name}={value}')}" for name, value in job.env.items()),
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

    def is_running(self) -> bool:
        return self._try("--user", "is-active", "--quiet", self._UNIT).returncode == 0

    def start(self, job: Job) -> None:
        edits.write(Path(self.place), self.entry(job))
        self._do("--user", "daemon-reload")
        self._do("--user", "enable", self._UNIT)
        self._do("--user", "restart", self._UNIT)

    def stop(self) -> None:
        if (done := self._try("--user", "disable", "--now", self._UNIT)).returncode and self.is_running():
            raise _failure(done)
        edits.write(Path(self.place), None)
        self._try("--user", "daemon-reload")

    @staticmethod
    def _quoted(word: str) -> str:
        escaped = word.translate({ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n", ord("%"): "%%"})
        return escaped if shlex.quote(word) == word else f'"{escaped}"'


class Launchd(Scheduler):
    name, program = "launchd", "launchctl"
    _LABEL = "local.pond.sync"

    @property
    def place(self) -> str:
        return str(expand_home(f"~/Library/LaunchAgents/{self._LABEL}.plist", self._env))

    def entry(self, job: Job) -> str:
        agent = {
            "Label": self._LABEL,
            "ProgramArguments": job.watching,
            "EnvironmentVariables": job.env,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 30,
            "Nice": 5,
            "StandardErrorPath": self.log,
        }
        return plistlib.dumps(agent).decode()

    def installed(self) -> str | None:
        return edits.read(Path(self.place))

    def is_running(self) -> bool:
        return self._try("print", f"gui/{os.getuid()}/{self._LABEL}").returncode == 0

    def start(self, job: Job) -> None:
        self._make_log_folder()
        self._unload()
        edits.write(Path(self.place), self.entry(job))
        self._do("bootstrap", f"gui/{os.getuid()}", self.place)

    def stop(self) -> None:
        self._unload()
        edits.write(Path(self.place), None)

    def _unload(self) -> None:
        self._try("bootout", f"gui/{os.getuid()}/{self._LABEL}")


class Cron(Scheduler):
    name, program, watches = "cron", "crontab", False
    _MARK = " # pond schedule"

    @property
    def place(self) -> str:
        return "your crontab"

    def pace(self, job: Job) -> str:
        hours, minutes = divmod(self._interval(job), 60)
        count, unit = (hours, "hour") if hours else (minutes, "minute")
        return f"every {unit}" if count == 1 else f"every {count} {unit}s"

    def obstacles(self, job: Job) -> list[str]:
        idle = [] if self._has_daemon() else ["No cron daemon is running, so nothing runs the schedule; start one."]
        return super().obstacles(job) + idle

    def entry(self, job: Job) -> str:
        hours, minutes = divmod(self._interval(job), 60)
        # Cron skips what falls due while the machine sleeps, so a daily job runs at noon.
        when = "0 12 * * *" if hours == 24 else f"0 */{hours} * * *" if hours else f"*/{minutes} * * * *"
        words = [f"{name}={shlex.quote(value)}" for name, value in job.env.items()]
        words += [shlex.join([*job.launch.command, "sync", "--log-format", "text"]), ">/dev/null"]
        words += [f"2>>{shlex.quote(self.log)}"]
        # Without the log's folder, the shell would not run the command.
        line = f"mkdir -p -m 700 {shlex.quote(str(Path(self.log).parent))}; {' '.join(words)}"
        if "\n" in line or "\\" in line:
            raise InvalidRequest("cron cannot run a command with a line break or a backslash in one of its paths")
        return when + " " + line.replace("%", "\\%") + self._MARK

    def installed(self) -> str | None:
        lines = self._table() if self.is_usable() else []
        return next((line for line in lines if line.endswith(self._MARK)), None)

    def is_running(self) -> bool:
        """Cron starts the job anew each time, and tells nobody when its program has gone."""
        command = (self.installed() or "").replace("\\%", "%").rpartition(self._MARK)[0]
        try:
            paths = [word for word in shlex.split(command) if word.startswith("/") and not word.endswith(";")]
        except ValueError:  # a quote left open by an edit, which the shell refuses too
            return False
        return bool(paths) and os.access(paths[0], os.X_OK) and self._has_daemon()

    def start(self, job: Job) -> None:
        self._make_log_folder()
        self._replace_ours([self.entry(job)])

    def stop(self) -> None:
        self._replace_ours([])

    @staticmethod
    def _interval(job: Job) -> int:
        """Cron counts anew each hour and each day, so it keeps an even pace only at what divides them."""
        even = (
            minutes for minutes in range(1, job.minutes + 1) if 60 % minutes == 0 or minutes % 60 == 1440 % minutes == 0
        )
        return max(even)

    def _has_daemon(self) -> bool:
        """Containers and WSL often have `crontab` and no daemon. Where processes are hidden, there may well be one."""
        try:
            listed = subprocess.run(
                ["ps", "-A", "-o", "pid=", "-o", "comm="], env=self._env, capture_output=True
            ).stdout
        except OSError:
            return True
        return bool(re.search(rb"(?m)crond?$", listed)) or not re.search(rb"(?m)^ *1 ", listed)

    def _replace_ours(self, ours: list[str]) -> None:
        lines = [line for line in self._table() if not line.endswith(self._MARK)] + ours
        self._do("-", given="".join(f"{line}\n" for line in lines))

    def _table(self) -> list[str]:
        """A table that could not be read must not pass for an empty one, or writing it back would lose it."""
        done = self._try("-l")
        reason = done.stderr.strip().lower()
        if done.returncode and reason and "no crontab" not in reason and "no such file" not in reason:
            raise _failure(done)
        return done.stdout.removesuffix("\n").split("\n") if done.stdout else []


_KINDS = (Launchd, Systemd, Cron)


def in_use(env: Mapping[str, str]) -> Scheduler | None:
    """The scheduler that has Pond's job."""
    return next((scheduler for kind in _KINDS if (scheduler := kind(env)).installed() is not None), None)


def choose(env: Mapping[str, str]) -> Scheduler:
    """The one in use, so that there are never two jobs, or else the best that works here."""
    if found := in_use(env) or next((scheduler for kind in _KINDS if (scheduler := kind(env)).is_usable()), None):
        return found
    raise PondError(
        "there is no systemd user session, launchd or cron here; "
        "keep `pond serve --with-sync` running, or have your own scheduler run `pond sync`"
    )


def _failure(done: subprocess.CompletedProcess[str]) -> PondError:
    reason = " ".join(done.stderr.split()) or f"exit status {done.returncode}"
    return PondError(f"`{shlex.join(done.args)}` failed: {reason}")
