from pond_core import Archive
from support.sessions import conversation, write_session


def test_a_client_may_be_named_as_people_call_it(home, tmp_path):
    write_session(home / ".claude", conversation("an aardvark", "Indeed."))
    with Archive.open() as archive:
        archive.sync()
        restored = [archive.resume("s1", to=name, out_dir=tmp_path / name) for name in ("claude", "Codex")]
    outcomes = [(result.adapter, result.sessions[0].actual_fidelity) for result in restored]
    assert outcomes == [("claude-code", "native"), ("codex-cli", "foreign")]
