"""`scripts/test` runs `lint` and `tests`. The slower suites are asked for by name: `scripts/test -s matrix`."""

import os
import re
import tomllib
from pathlib import Path

import nox

nox.options.sessions = ["lint", "tests"]
nox.options.default_venv_backend = "uv"
nox.options.reuse_venv = "yes"

PACKAGES = sorted(str(path.parent) for path in Path("packages").glob("*/pyproject.toml"))
NEWEST_PYTHON = "3.14"  # for which every dependency has wheels
WORKERS = (os.cpu_count() or 1) + 1  # tests wait for disks and servers a fifth of the time
PYTEST = ("--quiet", f"--numprocesses={WORKERS}", "--dist=loadfile", "--no-loadscope-reorder")
PYTEST += ("-o", "faulthandler_timeout=420", "-o", "faulthandler_exit_on_timeout=true")  # a hang fails, and says where
SLOW_SUITES = {
    "matrix": ("Resume every client's sessions in every real client.", "tests/restore", "tests/adapters"),
    "hosts": ("Run the plugins inside the slower real hosts.", "tests/hosts"),
    "crashes": (
        "Kill sync, erase, optimize and copy 200 times, and run the slower storage tests.",
        "tests/trust",
        "tests/sync",
    ),
    "damage": (
        "Flip, truncate, zero and delete a store's and a backup's files, 500 times.",
        "tests/trust/test_sweep.py",
    ),
    "install": ("Install Pond and a published adapter, with uv and with pip.", "tests/install", "tests/plugins"),
    "wine": ("Run Pond on Windows Python under Wine, and its commands in PowerShell.", "tests/platforms"),
    "slow": ("Every slow test.", "tests"),
}


def requirements() -> list[str]:
    editable = [word for package in (*PACKAGES, ".") for word in ("--editable", package)]
    return ["--quiet", "--constraint", "constraints.txt", "--group", "dev", *editable]


def install(session: nox.Session, *more: str) -> None:
    session.install(*requirements(), *more)


@nox.session
def lint(session: nox.Session) -> None:
    """Style, types and the rules on what may import what."""
    install(session)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports", "--no-cache")


@nox.session
def tests(session: nox.Session) -> None:
    """The tests that are not marked slow."""
    install(session)
    session.run("pytest", *PYTEST, *session.posargs)


@nox.session
def types(session: nox.Session) -> None:
    """Types as they are on Windows and on macOS."""
    install(session)
    for platform in ("win32", "darwin"):
        session.run("mypy", "--platform", platform, "--cache-dir", str(session.cache_dir / f"mypy-{platform}"))


@nox.session(python=False)
def newest(session: nox.Session) -> None:
    """The tests that are not marked slow, on the newest Python, which comes from conda-forge."""
    tools = Path(os.environ.get("POND_TEST_TOOLS") or Path.home() / ".cache" / "pond-test-tools")
    base, venv = tools / f"python{NEWEST_PYTHON}", session.cache_dir.parent / "newest"
    if not (base / "bin" / "python").exists():
        wanted = ("--channel", "conda-forge", f"python={NEWEST_PYTHON}", "python-gil")
        session.run("micromamba", "create", "--quiet", "--yes", "--prefix", base, *wanted)
    session.run("uv", "venv", "--quiet", "--allow-existing", "--python", base / "bin" / "python", venv)
    session.run("uv", "pip", "install", "--python", venv, *requirements())
    session.run(venv / "bin" / "pytest", *PYTEST, *session.posargs)


def _slow_suite(name: str, summary: str, *paths: str) -> None:
    def suite(session: nox.Session) -> None:
        install(session, "--group", "slow")
        session.run(
            "pytest", "--quiet", "-m", "slow or clients" if name == "matrix" else "slow", *paths, *session.posargs
        )

    suite.__doc__ = summary
    nox.session(name=name)(suite)


for _name, _definition in SLOW_SUITES.items():
    _slow_suite(_name, *_definition)


@nox.session
def fuzz(session: nox.Session) -> None:
    """Ten minutes of atheris on each adapter's parser and on the ingest decoder."""
    install(session, "--group", "slow")
    session.run("python", "tests/fuzz/run.py", session.create_tmp(), *session.posargs)


@nox.session(python=False)
def pin(session: nox.Session) -> None:
    """Write constraints.txt anew. Add `-- --upgrade` to move to the latest versions."""
    flags = ("--all-extras", "--all-groups", "--no-hashes", "--no-header", "--no-annotate", "--no-emit-workspace")
    session.run("uv", "export", "--quiet", *flags, "--output-file", "constraints.txt", *session.posargs)


@nox.session(python=False)
def version(session: nox.Session) -> None:
    """Carry the version in pyproject.toml to every package, manifest and pin. Installers need it spelled out."""
    wanted = tomllib.loads(Path("pyproject.toml").read_text())["project"]["version"]
    places = re.compile(
        r'(^(?:version|__version__) = "|^version: "?|"version": "|"pond-[\w\[\]-]+==)[\w.+]+', re.MULTILINE
    )
    patterns = ("*/pyproject.toml", "*/package.json", "*/openclaw.plugin.json", "*/src/**/plugin.yaml")
    patterns += ("pond-core/src/pond_core/__init__.py",)
    for path in (Path("pyproject.toml"), *(path for each in patterns for path in Path("packages").glob(each))):
        path.write_text(places.sub(lambda found: found[1] + wanted, path.read_text()))
