"""ChatGPT's export, and through it what all exports share."""

import json
import zipfile

import pytest

from pond_adapter_chatgpt import ChatGPTAdapter
from pond_core import Archive
from pond_core.adapters import Problem, Skipped, Source
from pond_core.testing import AdapterSuite, exchanges, read_samples, read_transcripts
from support.environment import all_roots

CHATGPT = ChatGPTAdapter()


class TestChatGPT(AdapterSuite):
    adapter = CHATGPT
    roots = all_roots(adapter.name)


def node(parent, role, *parts, **more):
    return {"parent": parent, "message": {"author": {"role": role}, "content": {"parts": list(parts)}} | more}


def chat(id, *texts):
    mapping = {f"{id}{at}": node(f"{id}{at - 1}", "user", text) for at, text in enumerate(texts)}
    for key, each in mapping.items():
        each["children"] = [other for other in mapping if mapping[other]["parent"] == key]
    return {"title": id, "id": id, "update_time": 1700000000 + len(texts), "mapping": mapping}


def zipped(path, conversations, **files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "export/conversations.json", "\ufeff" + json.dumps(conversations, indent=1, ensure_ascii=False)
        )
        for name, content in files.items():
            archive.writestr(f"export/{name}", content)
    return path


def test_the_visible_branch_comes_last_and_results_find_their_call(tmp_path):
    mapping = {
        "result": node("call", "tool", "4"),
        "call": node("ask", "assistant", "2+2", recipient="python"),
        "retry": node("ask", "assistant", "Five."),
        "ask": node(None, "user", "Sum?"),
        "loop": node("loop", "system"),
    }
    path = zipped(tmp_path / "a.zip", [{"id": "c", "current_node": "result", "mapping": mapping}])
    messages = read_transcripts(CHATGPT, path)["c"].messages
    assert [message.id for message in messages] == ["loop", "ask", "retry", "call", "result"]
    assert exchanges(messages)[-1] == ("call", "python", "2+2", ["4"])


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
def test_exports_add_only_what_is_new_in_either_order(tmp_path, order):
    zipped(tmp_path / "old.zip", [chat("a", "one"), chat("b", "same"), chat("deleted", "gone")])
    zipped(tmp_path / "new.zip", [latest := chat("a", "one", "two"), chat("b", "same")])
    with Archive.open(tmp_path / "store") as archive:
        for name in order:
            archive.sync("chatgpt-export", path=tmp_path / f"{name}.zip")
        messages = [message for id in ("a", "b", "deleted") for message in archive.transcript(id).messages]
        archive.resume("a", out_dir=tmp_path / "back", exact=True)
    assert [message.id for message in messages] == ["a0", "a1", "b0", "deleted0"]
    assert not any(message.superseded for message in messages)
    assert json.loads((tmp_path / "back/a/conversations.json").read_bytes()) == [latest]


def test_conversations_longer_than_the_buffer_keep_their_value(tmp_path):
    conversations = [chat(id, "池\n " * 900_000) for id in "abc"]
    samples = read_samples(CHATGPT, zipped(tmp_path / "a.zip", conversations))
    assert [json.loads(sample.data) for sample in samples] == conversations


def test_damage_costs_only_the_conversations_that_it_hits(tmp_path):
    text = json.dumps([chat(id, f"text {id}") for id in "abcd"]).replace('"text b"', "oops")[:-20]
    (tmp_path / "conversations.json").write_text(text)
    assert [type(found) for found in CHATGPT.discover(tmp_path)] == [Source, Problem, Source, Problem]


def test_files_that_a_conversation_mentions_come_along_and_the_account_does_not(tmp_path):
    picture = {"asset_pointer": "file-service://file-Ab12Cd34Ef"}
    path = zipped(tmp_path / "a.zip", [chat("a", picture)], **{"file-Ab12Cd34Ef-cat.png": "PNG", "user.json": "{}"})
    _, image, account = CHATGPT.discover(path)
    assert (image.sidecar_of, image.read(), type(account)) == ("a", b"PNG", Skipped)


def test_files_of_one_name_in_different_folders_all_come_back(tmp_path):
    files = {"c1/audio/a.bin": "heard", "c1/video/raw/a.bin": "seen", "c1/a.bin": "top", "c1/files/a.bin": "filed"}
    path = zipped(tmp_path / "a.zip", [chat("c1", "listen")], **files)
    with Archive.open(tmp_path / "store") as archive:
        archive.sync("chatgpt-export", path=path)
        archive.resume("c1", out_dir=tmp_path / "out")
    assert {name: (tmp_path / "out" / "c1" / "files" / name[3:]).read_text() for name in files} == files
    keys = [{sample.source.key for sample in read_samples(CHATGPT, root)} for root in (path, tmp_path / "out")]
    assert keys[0] == keys[1]


@pytest.mark.parametrize(("second", "account"), [("same", Skipped), ("longer", Problem)])
def test_a_file_whose_name_another_export_has_taken_is_accounted_for(tmp_path, second, account):
    for name, content in (("a.zip", "same"), ("b.zip", second)):
        zipped(tmp_path / name, [chat("c1", name)], **{"c1/../x.bin": content})
    found = list(CHATGPT.discover(tmp_path))
    assert [each.name for each in found if isinstance(each, Source) and each.sidecar_of] == ["c1/files/%2E%2E/x.bin"]
    assert [type(each) for each in found if not isinstance(each, Source)] == [account]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.zip", "PK\x03\x04 cut short", "cannot read the ZIP"),
        ("notes.txt", "", "no conversations.json"),
        ("conversations.json", '[{"uuid": "u", "chat_messages": []}]', "chatgpt-export cannot read"),
        ("conversations.json", "", "empty"),
    ],
)
def test_what_is_no_export_is_reported(tmp_path, name, content, reason):
    (tmp_path / name).write_text(content)
    assert any(isinstance(found, Problem) and reason in found.reason for found in CHATGPT.discover(tmp_path))


def test_an_export_wrapped_in_another_zip_is_read_with_the_files_of_its_other_parts(tmp_path):
    inner = zipped(tmp_path / "inner.zip", [chat("a", "Is file-Sketch0001 to scale?")])
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as more:
        more.writestr("file-Sketch0001-plan.txt", "one to fifty")
    with zipfile.ZipFile(tmp_path / "portal.zip", "w", zipfile.ZIP_DEFLATED) as outer:
        outer.write(inner, "Activity/Conversations__9f-chatgpt-0001.zip")
        outer.write(tmp_path / "more.zip", "Activity/Conversations__9f-chatgpt-0002.zip")
        outer.writestr("Activity/torn.zip", b"PK")
    assert [type(found) for found in CHATGPT.discover(tmp_path / "portal.zip")] == [Problem, Source, Source]
    conversation, file = read_samples(CHATGPT, tmp_path / "portal.zip")
    assert b"to scale" in conversation.data
    assert (file.source.sidecar_of, file.data) == ("a", b"one to fifty")


def marker(*fields):
    return "\ue200" + "\ue202".join(fields) + "\ue201"


CITE, LINK = marker("cite", "turn1view0"), "([Tides](https://tides.example))"
PAGE = {"title": "Tides", "url": "https://tides.example"}


@pytest.mark.parametrize(
    ("text", "metadata", "shown"),
    [
        (f"Noon. {CITE}", {"content_references": [{"matched_text": CITE, "alt": LINK}]}, f"Noon. {LINK}"),
        (f"Noon. {CITE}", {"content_references": [{"matched_text": CITE, "items": [PAGE]}]}, f"Noon. {LINK}"),
        (f"\ue203Noon.\ue204{CITE}", {"content_references": [{"matched_text": "Noon.", "alt": "x"}]}, "Noon."),
        ("In " + marker("entity", '["city","Brest","France"]') + ".", {}, "In Brest."),
        ("🌊 Noon【4†source】", {"citations": [{"start_ix": 7, "metadata": PAGE}]}, f"🌊 Noon {LINK}"),
        ("Noon【4†source】", {}, "Noon【4†source】"),
    ],
)
def test_citation_markers_become_links_and_names(tmp_path, text, metadata, shown):
    mapping = {"reply": node(None, "assistant", text, metadata=metadata)}
    (message,) = read_transcripts(CHATGPT, zipped(tmp_path / "e.zip", [{"id": "c", "mapping": mapping}]))["c"].messages
    assert message.parts[0].text == shown


def test_text_under_a_new_name_is_reported_and_an_empty_message_is_not(tmp_path):
    conversation = chat("c", "Hi", "", "moved")
    conversation["mapping"]["c2"]["message"]["content"] = {"content_type": "text", "segments": ["moved"]}
    with Archive.open(tmp_path / "store") as archive:
        (drift,) = archive.sync(CHATGPT.name, path=zipped(tmp_path / "export.zip", [conversation])).drift
    assert [(each.type, each.count) for each in drift.unread] == [("text/no-content", 1)]


def test_the_passage_that_a_prompt_replies_to_is_quoted_in_it(tmp_path):
    mapping = {"ask": node(None, "user", "Why?", metadata={"targeted_reply": "Herons wade.\nEgrets too."})}
    (message,) = read_transcripts(CHATGPT, zipped(tmp_path / "a.zip", [{"id": "c", "mapping": mapping}]))["c"].messages
    assert [part.text for part in message.parts] == ["> Herons wade.\n> Egrets too.", "Why?"]
