"""Running a plugin's code in a worker process, where an exit, a crash or a hang costs only that call.

Workers are kept for the next call. One reports what it is working on, and a heartbeat for as long as it uses the CPU.
"""

import atexit
import copyreg
import gc
import io
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from pond_core import __version__
from pond_core.errors import InvalidRequest
from pond_core.workers import Channel, Worker, can_fork

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")

_PATIENCE = 10.0  # seconds
_PATIENCE_PER_BYTE = 2 / 2**20
_BUSY_FACTOR = 12  # a call that is at work, such as a query of a large database, gets this many times as long
_TICK = 0.25
_BEAT_CPU_SECONDS = 0.0001
_SHUNNED_SECONDS = 300
_LARGE_BUFFER = 2**20
_WORN_BYTES = 16 * 2**20  # a worker that has had a source this large gives its memory back by ending


class Named(Protocol):
    name: str


class CallFailed(Exception):
    """The message follows the plugin's name, as in "crashed (SIGSEGV)". `label` is that of the last `step`."""

    def __init__(self, message: str, label: Any = None, *, hung: bool = False) -> None:
        super().__init__(message)
        self.label, self.hung = label, hung


class Ended(CallFailed):
    """Someone else ended the worker, as a shutdown or a lack of memory does. The plugin may be blameless."""


_idle: list["_Watched"] = []
_own_packages: set[str] = set()
_given: dict[int, Named] = {}
_shunned: dict[tuple[int, str], tuple[Named, float, str]] = {}
_caller: "_Caller | None" = None


def keep_here(adapters: Iterable[Named]) -> None:
    """Adapters that a program hands over as objects are its own code, and may share its state."""
    _given.update((id(adapter), adapter) for adapter in adapters)


def is_kept_here(adapter: Named) -> bool:
    return id(adapter) in _given


def is_own(adapter: Named) -> bool:
    """Whether it is one of Pond's, which use no native code but what core itself does."""
    return type(adapter).__module__.partition(".")[0] in _own_packages


def in_worker() -> bool:
    return _caller is not None


def ask(adapter: Named, topic: str, function: Callable[..., Iterable[T]], *arguments: object) -> Iterator[T]:
    """What `function(adapter, *arguments)` yields. Raises `CallFailed`.

    After a hang the `topic` is left alone for a while, or a server would wait for it in every sync.
    """
    _, until, reason = _shunned.get((id(adapter), topic), (adapter, 0.0, ""))
    if time.monotonic() < until:
        raise CallFailed(reason, hung=True)
    try:
        if is_kept_here(adapter) or in_worker():
            yield from here(function, adapter, *arguments)
        else:
            yield from apart(function, adapter, *arguments, adapters=[adapter])
    except CallFailed as failure:
        if failure.hung:
            _shunned[id(adapter), topic] = adapter, time.monotonic() + _SHUNNED_SECONDS, str(failure)
        raise


def consult(adapter: Named, topic: str, function: Callable[..., Iterable[T]], *arguments: object) -> Iterator[T]:
    """Like `ask`, for what is not worth starting a process for if the adapter is one of Pond's."""
    return here(function, adapter, *arguments) if is_own(adapter) else ask(adapter, topic, function, *arguments)


def default_roots(adapter: Named, env: Mapping[str, str]) -> list[Path]:
    """Raises `CallFailed`."""
    return list(consult(adapter, "roots", _default_roots, env if is_own(adapter) else dict(env)))


def here(function: Callable[..., Iterable[T]], *arguments: object) -> Generator[T, None, None]:
    try:
        yield from function(*arguments)
    except (Exception, SystemExit) as error:
        raise CallFailed(_raised(error)) from error


def apart(
    function: Callable[..., Iterable[T]],
    *arguments: object,
    adapters: Collection[Named] = (),
    stop: threading.Event | None = None,
) -> Generator[T, None, None]:
    """What the function yields in a worker, or here if the call cannot be sent.

    `adapters` are those in the call. Another thread can end it with `stop`.
    """
    if request := _pickled((function, arguments), adapters):
        with suppress(_Unsendable), _borrowed() as worker:
            yield from worker.run(request, stop)
            return
    yield from here(function, *arguments)


def step(label: object, size: int = 0, *, pure: bool = False) -> None:
    """In a worker, begin a piece of work on `size` bytes. One that is `pure` only computes, so its CPU time counts."""
    if _caller:
        _caller.tell("step", (label, size, pure))


def try_loading(entry: "EntryPoint") -> None:
    """Raise `CallFailed` if loading another's plugin would end this process, or hang it.

    Pond's own are known by having been released with core, whose version no public index can hold.
    """
    headers = (entry.dist and entry.dist.read_text("METADATA")) or ""  # `dist.version` parses it all, as an email
    if f"Version: {__version__}" in headers.partition("\n\n")[0].splitlines():
        _own_packages.add(entry.module.partition(".")[0])
    elif reason := _loading_failure(entry.value, tuple(sys.path)):
        raise CallFailed(f"it {reason}")


def refork(count: int = 1) -> None:
    """Have workers at hand that share what this process has loaded by now, if a fork is still safe."""
    if can_fork():
        dismiss()
        with suppress(_Unsendable):
            for _ in range(count):
                _idle.append(_Watched())


@atexit.register
def dismiss(keep: int = 0) -> None:
    """End the workers that are idle."""
    with suppress(IndexError):
        while True:
            _idle.pop(keep).close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


@cache
def _loading_failure(target: str, _path: tuple[str, ...]) -> str | None:
    try:
        list(apart(_load, target))
    except CallFailed as failure:
        return str(failure)
    return None


def _load(target: str) -> Iterable[None]:
    from importlib.metadata import EntryPoint

    with suppress(Exception, SystemExit):  # which the caller meets, and survives, when it loads the plugin itself
        list(EntryPoint("", target, "").load().pond_adapters())
    return ()


def _default_roots(adapter: Any, env: Mapping[str, str]) -> Iterable[Path]:
    return map(Path, adapter.default_roots(env))


def _raised(error: BaseException) -> str:
    return f"raised {type(error).__name__}: {error}"


def _pickled(call: object, adapters: Collection[Named]) -> bytes | None:
    """An installed adapter that holds a lock or a connection is made anew by the worker."""
    if any(type(adapter).__module__ == "__main__" for adapter in adapters):
        return None
    by_name = {type(a): lambda adapter: (_installed, (adapter.name,)) for a in adapters if not is_kept_here(a)}
    for table in ({}, by_name):
        pickler = pickle.Pickler(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = {**copyreg.dispatch_table, **table}
        with suppress(Exception):
            pickler.dump(call)
            return buffer.getvalue()
    return None


@cache
def _installed(name: str) -> object:
    return resolve_name("pond_core.plugins:Registry").installed().adapters[name]


def _patience() -> float:
    given = os.environ.get("POND_ADAPTER_TIMEOUT") or _PATIENCE
    with suppress(ValueError):
        if (seconds := float(given)) > 0:
            return seconds
    raise InvalidRequest(f"POND_ADAPTER_TIMEOUT is {given!r}; set it to a number of seconds, such as 60")


@contextmanager
def _borrowed() -> Iterator["_Watched"]:
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _Watched()
    if not worker.alive or worker.path != sys.path:
        worker.close()
        worker = _Watched()
    try:
        yield worker
    finally:
        if worker.is_reusable:
            _idle.append(worker)
        else:
            worker.close()


class _Unsendable(Exception):
    """No worker can be started, or it cannot import what the call needs."""


class _Watched(Worker):
    """A worker that is ended when it takes too long.

    Time is counted in ticks, and only while the caller waits. So neither Ctrl-Z nor a laptop's sleep looks like a hang.
    """

    def __init__(self) -> None:
        self.path = list(sys.path)
        try:
            super().__init__(f"{__name__}:work", self.path, fork=can_fork())
        except OSError as error:
            raise _Unsendable from error
        self.is_reusable = True
        self._is_awaited = False
        self._quiet = self._busy = self._computed = self._limit = self._hung_after = 0.0

    def run(self, request: bytes, stop: threading.Event | None) -> Iterator[Any]:
        patience, label, largest, pure, error = _patience(), None, 0, False, None
        self._allow(patience)
        self.is_reusable = False
        try:
            with self._watch(stop):
                self.send(pickle.dumps((dict(os.environ), _folder(), _outlasted_signals())))
                self.send(request)
                for frame in iter(self._await, b""):
                    kind, value = pickle.loads(frame, buffers=iter(self._await, None))
                    if kind == "item":
                        self._busy = self._busy if pure else 0
                        yield value
                    elif kind == "step":
                        label, size, pure = value
                        self._allow(patience + size * _PATIENCE_PER_BYTE)
                        largest = max(largest, size)
                    elif kind == "beat":
                        seconds, has_moved = value
                        self._computed += seconds * pure
                        self._busy = 0 if has_moved and not pure else self._busy
                    else:
                        error = CallFailed(value, label) if kind == "error" else _Unsendable()
        except (EOFError, OSError):
            raise self._ending(label) from None
        except Exception as cause:
            raise CallFailed(f"gave what cannot be passed on ({cause})", label) from cause
        self.is_reusable = largest < _WORN_BYTES
        if error:
            raise error

    def _allow(self, seconds: float) -> None:
        self._quiet = self._busy = self._computed = 0
        self._limit = seconds

    def _await(self) -> bytes:
        self._is_awaited = True
        frame = self.receive()
        self._is_awaited, self._quiet = False, 0
        return frame

    @property
    def _is_overdue(self) -> bool:
        return max(self._quiet, self._computed, self._busy / _BUSY_FACTOR) > self._limit

    @contextmanager
    def _watch(self, stop: threading.Event | None) -> Iterator[None]:
        def count() -> None:
            while not done.wait(_TICK):
                self._quiet += _TICK * self._is_awaited
                self._busy += _TICK * self._is_awaited
                if self._is_overdue:
                    self._hung_after = max(self._quiet, self._busy)
                if self._hung_after or (stop and stop.is_set()):
                    return self.kill()

        done, thread = threading.Event(), threading.Thread(target=count, name="pond-watch", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _ending(self, label: object) -> CallFailed:
        if waited := self._hung_after:
            reason = f"hung, and was stopped after {waited:.0f} s (POND_ADAPTER_TIMEOUT allows more)"
            return CallFailed(reason, label, hung=True)
        self.kill()
        if (status := self.process.wait()) >= 0:
            return CallFailed(f"exited with status {status}", label)
        names = {number.value: number.name for number in signal.Signals}
        if (name := names.get(-status, -status)) in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGKILL"):
            return Ended(f"was ended from outside ({name})", label)
        return CallFailed(f"crashed ({name})", label)


def _folder() -> str | None:
    with suppress(OSError):
        return os.getcwd()  # noqa: PTH109
    return None


def _outlasted_signals() -> list[signal.Signals]:
    """A terminal or a service manager signals every process. A caller that lives on may have last work for a worker."""
    if sys.platform == "win32":
        return []
    return [number for number in (signal.SIGTERM, signal.SIGHUP) if callable(signal.getsignal(number))]


class _Caller:
    """A worker's view of the process that it works for."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._turn, self._is_waiting = channel, threading.RLock(), threading.Event()
        self._place: object = None
        sys.addaudithook(self._note)

    def _note(self, event: str, arguments: tuple[object, ...]) -> None:
        """A call that goes on to other files is making progress, however long a slow disk takes over them all."""
        if event in ("open", "os.listdir", "os.scandir"):
            self._place = arguments[0]

    def tell(self, kind: str, value: object = None) -> None:
        large: list[pickle.PickleBuffer] = []  # these follow the frame as they are, which spares both sides a copy

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes >= _LARGE_BUFFER:
                large.append(buffer)
                return False
            return True

        frame = pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL, buffer_callback=is_small)
        with self._turn:
            self._channel.send(frame)
            for buffer in large:
                self._channel.send(buffer.raw())

    def answer(self) -> None:
        (env, folder, outlasted), request = pickle.loads(self._channel.receive()), self._channel.receive()
        self._is_waiting.set()
        _enter(env, folder)
        for number in outlasted:
            signal.signal(number, signal.SIG_IGN)
        try:
            function, arguments = pickle.loads(request)
        except Exception:
            self.tell("unsendable")
        else:
            try:
                with closing(here(function, *arguments)) as items:
                    for item in items:
                        self.tell("item", item)
                        del item
            except Exception as error:
                self.tell("error", str(error) if isinstance(error, CallFailed) else _raised(error))
        with self._turn:
            self._is_waiting.clear()
            self._channel.send()

    def beat(self) -> None:
        """This also ends a worker that hangs after its caller has died."""
        parent = os.getppid()
        with suppress(OSError):
            while self._is_waiting.wait() and os.getppid() == parent:
                before, place = time.process_time() - time.thread_time(), self._place
                time.sleep(_TICK)
                used = time.process_time() - time.thread_time()
                has_moved = place != self._place
                with self._turn:
                    if (has_moved or used - before > _BEAT_CPU_SECONDS) and self._is_waiting.is_set():
                        self.tell("beat", (used - before, has_moved))
        os._exit(0)


def _enter(env: dict[str, str], folder: str | None) -> None:
    """The caller's environment and folder may have changed since the worker started."""
    os.environ.clear()
    os.environ.update({"OPENBLAS_NUM_THREADS": "1"} | env)
    if hasattr(time, "tzset"):
        time.tzset()
    with suppress(OSError):
        os.chdir(folder or os.curdir)


def work(channel: Channel) -> None:
    """A worker's life."""
    global _caller
    gc.set_threshold(200_000)  # parsing makes many objects and few cycles
    _caller = _Caller(channel)
    threading.Thread(target=_caller.beat, daemon=True).start()
    while True:
        _caller.answer()
        gc.collect(0)  # those few hold a source's buffers
