"""Pond installs outside its checkout, and none of its packages ever comes from an index."""

import json
import shutil
import subprocess
import sys
import tomllib

import pytest

from support.environment import REAL_ENVIRONMENT, ROOT, clean_environment
from support.sessions import conversation, write_session

PROJECTS = {
    path.parent.name: tomllib.loads(path.read_text())["project"] for path in ROOT.glob("packages/*/pyproject.toml")
}
ORIGINS = """
import importlib.metadata as m, json
print(json.dumps({d.name: d.read_text("direct_url.json") for d in m.distributions() if d.name.startswith("pond")}))
"""


def run(*command, env=REAL_ENVIRONMENT, cwd="/"):
    done = subprocess.run(list(map(str, command)), env=env, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def installed(folder, installer, *requirements):
    """A new environment's bin folder, and the Pond packages in it, each shown to have come from a file or from git."""
    python = folder / "venv" / "bin" / "python"
    if installer == "uv":
        run("uv", "venv", "--python", sys.executable, folder / "venv")
        run("uv", "pip", "install", "--python", python, *requirements)
    else:
        run(sys.executable, "-m", "venv", folder / "venv")
        run(python, "-m", "pip", "install", "--no-compile", *requirements)
    origins = json.loads(run(python, "-c", ORIGINS))
    assert all(origin and json.loads(origin)["url"].startswith("file://") for origin in origins.values()), origins
    return python.parent, set(origins)


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    run("uv", "build", "--all-packages", "--wheel", "--out-dir", folder, cwd=ROOT)
    return {path.name.partition("-")[0].replace("_", "-"): path for path in folder.glob("*.whl")}


def test_no_index_can_satisfy_a_dependency_on_a_pond_package():
    """Public indexes refuse versions with a local label."""
    root = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for project in (root, *PROJECTS.values()):
        extras = [name for names in project.get("optional-dependencies", {}).values() for name in names]
        assert project["version"] == root["version"]
        for requirement in (*project["dependencies"], *extras):
            assert not requirement.startswith("pond") or requirement.endswith(f"=={root['version']}")
    assert "+" in root["version"]


def test_the_list_for_pip_names_what_the_root_package_needs():
    root = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = [
        line.removeprefix("./packages/")
        for line in (ROOT / "requirements.txt").read_text().splitlines()
        if line[0] == "."
    ]
    assert sorted(listed) == sorted(name.partition("==")[0] for name in root["dependencies"])


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not on PATH")
def test_core_and_one_adapter_work_alone(wheels, tmp_path, home):
    write_session(home / ".claude", conversation("why did we drop the retry loop"))
    wanted = {"pond-common", "pond-core", "pond-adapter-claude"}
    folder, names = installed(tmp_path, "uv", *(wheels[name] for name in wanted))
    script = """from pond_core import Archive
with Archive.open() as archive:
    archive.sync()
    print(archive.search("retry").sessions[0].session_id, archive.sql("SELECT * FROM parts").num_rows)"""
    assert names == wanted
    assert run(folder / "python", "-c", script, env=clean_environment(home)).split() == ["s1", "1"]


@pytest.mark.slow
@pytest.mark.parametrize("installer", ["uv", "pip"])
@pytest.mark.parametrize("origin", ["wheels", "git"])
def test_the_demo_runs_from_an_installation_elsewhere(wheels, tmp_path, home, installer, origin):
    url = f"git+{ROOT.as_uri()}"
    if origin == "wheels":
        requirements = list(wheels.values())
    elif installer == "uv":
        requirements = [url]
    else:
        requirements = [url, *(f"{url}#subdirectory=packages/{name}" for name in PROJECTS)]
    folder, names = installed(tmp_path, installer, *requirements)
    assert names >= PROJECTS.keys() - {"pond-plugin-hermes"}
    assert "pond resume" in run(folder / "pond", "demo", env=clean_environment(home))
    assert "pond_search" in run(folder / "pond", "skill", env=clean_environment(home))
