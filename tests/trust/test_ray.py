import json
import shutil
import subprocess

import numpy as np
import pytest

from pond_core import Archive
from support.environment import BIN, loopback_only, pond_json
from support.ray_nodes import ADDRESS, two_nodes
from support.searching import model_folder
from support.sessions import canonical_rows, conversation, table, write_session


def vectors(store):
    rows = table(store, "vectors_384").to_table().sort_by([("text_hash", "ascending"), ("chunk", "ascending")])
    return rows["text_hash"].to_pylist(), np.array(rows["vector"].to_pylist())


@pytest.mark.slow
def test_two_nodes_share_the_work_and_give_the_results_of_one_machine(root, home, tmp_path):
    for number in range(6):  # each is large enough to be a task of its own
        name = f"s{number}"
        data = conversation(*(f"remark {turn} on topic {number}" for turn in range(32)), session=name)
        write_session(root, data + conversation("last", start=32, session=name, padding=" " * 2**23), name)
    here, there = tmp_path / "here", tmp_path / "there"
    with Archive.open(here) as archive:
        archive.sync()
    shutil.copytree(here, there)
    (config := home / ".config/pond/config.toml").parent.mkdir(parents=True)
    config.write_text(f"[embeddings]\nenabled = true\nmodel = {json.dumps(str(model_folder()))}")

    with two_nodes(tmp_path / "nodes") as nodes:
        for command, library in ((["rebuild"], "pond_adapter_claude"), (["optimize", "--only", "embed"], "fastembed")):
            assert nodes.that_used(library) == []
            done = nodes.pond(*command, "--ray", ADDRESS, "--storage-path", there, "--format", "json")
            assert json.loads(done.stdout) == pond_json(*command, "--storage-path", here)
            assert nodes.that_used(library) == ["head", "second"]

    assert canonical_rows(there) | {"vectors_384": None} == canonical_rows(here) | {"vectors_384": None}
    assert vectors(there)[0] == vectors(here)[0]
    assert len(vectors(there)[0]) == 6 * 32 + 1
    np.testing.assert_allclose(vectors(there)[1], vectors(here)[1], atol=1e-5)


def test_an_address_where_nothing_listens_is_refused_at_once(archive):
    command = loopback_only(BIN / "pond", "rebuild", "--ray", ADDRESS, "--storage-path", archive.location)
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert done.stderr.strip().endswith(f"cannot reach a Ray cluster at {ADDRESS}: Connection refused")
