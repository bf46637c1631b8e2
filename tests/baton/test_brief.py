"""What a successor reads: nothing in it may mislead."""

import json
from pathlib import Path

import pytest

from pond_baton import BUDGET, CaptureRequest, Store, capture, render, resume, validate
from pond_baton.reading import shell
from support.chat import assistant, call, chat, run, user, write

CHORE = user("Get rid of uncommitted changes") + run("git stash") + assistant("They are stashed.")


@pytest.fixture
def hand_off(tmp_path):
    return lambda *steps: capture(CaptureRequest(session_id="s1", messages=chat(*steps)), tmp_path)


@pytest.mark.parametrize(
    ("task", "question", "answer"),
    [
        ("Fix login", "Shall I add a test?", "yes, add one"),
        ("Repariere bitte die Anmeldung", "Soll ich einen Test schreiben?", "ja, mach das"),
        ("修复登录页面的错误", "要我添加测试吗？", "好的"),
        ("Почини вход в систему", "Добавить тест?", "да"),
    ],
)
def test_the_objective_is_the_current_task_with_its_follow_ups(hand_off, task, question, answer):
    made = hand_off(CHORE, user(task), write("login.py"), assistant(question), user(answer), write("test_login.py"))
    assert made.handoff["work"]["objective"] == made.handoff["work"]["title"] == task
    assert f"changes\nAgent: They are stashed.\nUser: {task}\nAgent: {question}\nUser: {answer}\n" in made.brief


def test_thanks_and_a_side_question_displace_neither_the_objective_nor_the_state(hand_off):
    chatter = user("what does EOF stand for?") + assistant("End of file.") + user("thanks!") + assistant("👍")
    made = hand_off(CHORE, user("Port the importer"), write("a.py"), assistant("Ported, but not pushed."), chatter)
    assert made.handoff["work"]["objective"] == "Port the importer"
    assert "User: Port the importer\nAgent: Ported, but not pushed." in made.brief
    assert "next action" not in made.brief


def test_a_closing_chore_displaces_no_unfinished_work(hand_off):
    asked = user("Why does the export lose rows?") + assistant("The cursor skips ties.")
    tried = user("ok do it") + write("export.py") + run("pytest", "1 failed", 1) + assistant("One test still fails.")
    made = hand_off(
        CHORE, asked, tried, user("commit and push"), run("git commit -am wip && git push"), assistant("Done.")
    )
    assert made.handoff["work"]["objective"] == "Why does the export lose rows?"
    assert "Agent: One test still fails.\nUser: commit and push" in made.brief
    assert "history" not in made.brief


def test_a_finished_chore_is_not_the_objective_of_the_discussion_after_it(hand_off):
    questions = ["How should we design rate limiting?", "What about per IP?", "Which is cheaper to run?"]
    made = hand_off(CHORE, *(user(question) + assistant("A token bucket.") for question in questions))
    assert made.handoff["work"]["objective"] == questions[0]
    assert "Objective" not in made.brief


@pytest.mark.parametrize("reply", ["OK.", "Understood, no problem."])
def test_a_grumble_that_was_only_acknowledged_is_not_the_objective(hand_off, reply):
    grumble = user("Never mind that. Don't worry about it. Always the same with postgres!") + assistant(reply)
    made = hand_off(user("Migrate the orders"), write("a.py"), assistant("Started."), grumble)
    assert made.handoff["work"]["objective"] == "Migrate the orders"


@pytest.mark.parametrize(
    "stop",
    [
        user("[Request interrupted by user]") + assistant("No response requested."),
        user("<turn_aborted>\nThe user interrupted the previous turn on purpose.\n</turn_aborted>"),
        call("Bash", "The user doesn't want to proceed with this tool use.", command="rm -r build"),
    ],
)
def test_an_interrupted_request_is_not_to_be_carried_on_with(hand_off, stop):
    plan = call("update_plan", plan=[{"step": "Force push", "status": "in_progress"}])
    brief = hand_off(user("Wipe the build"), plan, stop).brief
    assert "User: Wipe the build [This turn was interrupted.]\n" in brief
    assert "## First next action\n- The last turn was interrupted. Ask the user" in brief
    later = hand_off(user(brief), user("Tag the release")).brief
    assert "User: Wipe the build [This turn was interrupted.]\n" in later
    assert "Carry on with: Tag the release" in later


@pytest.mark.parametrize(
    "later",
    [run("make test &"), run("make test | tail -1", "done"), run("make test; true"), run("npm test", "3 passed")],
)
def test_a_failing_test_outlasts_a_run_that_does_not_show_it_to_pass(hand_off, later):
    assert "- pytest → 2 failed" in hand_off(user("Fix it"), run("pytest | tail -3", "2 failed, 4 passed"), later).brief


def test_output_that_only_looks_like_an_error_is_quoted_without_a_verdict(hand_off):
    made = hand_off(user("Lint it"), call("Bash", "error E501\ndone", command="make lint; echo done"))
    assert "- make lint; echo done → ran: error E501" in made.brief
    assert made.handoff["failed_attempts"] == []


@pytest.mark.parametrize(
    "wish", ["The public API must stay as it is.", "I don't want any mocks in these tests.", "不要修改数据库的表结构。"]
)
def test_a_wish_from_long_ago_is_quoted_without_a_label(hand_off, wish):
    turns = [user(f"Rename the widget number {n} on the settings page") + write(f"{n}.py") for n in range(120)]
    made = hand_off(*turns[:30], user(wish), write("a.py"), *turns[30:])
    assert f"User: {wish}" in made.brief
    assert made.handoff["work"]["constraints"] == []


def test_the_users_words_are_kept_and_what_they_pasted_is_cut(hand_off):
    trace = "\n".join(f"    at frame{n} (/app/src/theme.js:{n}:1)" for n in range(300))
    brief = hand_off(
        user(f"It crashed on start.\n{trace}\nCan you make it fall back?"), user("Now tag a release")
    ).brief
    assert "It crashed on start. […]" in brief
    assert "Can you make it fall back?" in brief
    assert "at frame" not in brief


def test_an_item_is_never_quoted_without_the_line_that_introduces_it(hand_off):
    filler = "The rest went as planned and needs little comment here. " * 30
    reply = f"{filler}\n\nLeft undone:\n- migrate `users_v2` in db/0042.sql\n\n{filler}"
    brief = hand_off(user("Migrate it all"), assistant(reply), user("Write the notes up"), assistant(filler * 2)).brief
    assert "Left undone: - migrate `users_v2`" in brief


def test_a_command_is_ok_only_if_its_own_exit_status_says_so(hand_off):
    script = 'Script completed\nWall time 1 seconds\nOutput:\n{"chunk_id":"6b","exit_code":1,"output":""}'
    handoff = hand_off(
        user("Check it all"),
        call("exec", script, input='text(await tools.exec_command({cmd: "./verify"}))'),
        call("Bash", "fine\nreally", command="./lint"),
        run("./deploy || true"),
        run("./smoke"),
    ).handoff
    assert [item["result"] for item in handoff["evidence"]] == ["failed (exit 1)", "ran", "ran", "ok"]


def test_a_result_from_before_the_last_change_says_so(hand_off):
    steps = (user("Fix the parser"), run("pytest", "9 passed"))
    assert "- pytest → ok: 9 passed\n" in hand_off(*steps).brief
    assert "- pytest → ok: 9 passed (files changed since)\n" in hand_off(*steps, write("a.py")).brief


def test_slips_of_a_finished_turn_go_and_a_failing_test_stays(hand_off):
    slips = run("./login", "error: no token", 1) + run("pytest", "FAILED a.py::x", 1) + assistant("One test fails.")
    made = hand_off(user("Fix the parser"), slips, user("Tidy the imports"), write("a.py"), run("ruff check"))
    assert "## Failed attempts\n- pytest → FAILED a.py::x (files changed since)\n\n" in made.brief


def test_capturing_a_session_again_repeats_nothing(hand_off):
    steps = (CHORE, user("continue"), assistant("One."), user("continue"), assistant("Two."), user("Port the importer"))
    first = hand_off(*steps).handoff["exchanges"]
    assert hand_off(*steps).handoff["exchanges"] == first
    assert len(first) == 4


def test_work_for_each_command_does_not_grow_with_the_session(hand_off, monkeypatch):
    compared, covers = [], shell.covers
    monkeypatch.setattr(shell, "covers", lambda *args, **more: compared.append(1) or covers(*args, **more))
    turns = [user(f"Mend part {n}") + run(f"pytest t{n}.py", f"FAILED t{n}", 1) + run("mypy") for n in range(300)]
    made = hand_off(*turns)
    assert 300 <= len(compared) <= 300 * 30
    assert len(made.handoff["exchanges"]) == 200
    assert len(made.brief) <= BUDGET


def test_an_edited_objective_and_state_reach_the_brief(hand_off):
    handoff = hand_off(CHORE).handoff
    handoff["work"]["objective"], handoff["summary"]["current_state"] = "Ship the canary", "Half of it is out."
    assert "User: Ship the canary\nAgent: Half of it is out." in render(handoff)
    handoff["work"]["constraints"] = ["Stay on Python 3.9."]
    assert "later words override)\n- Stay on Python 3.9." in render(handoff)


def test_a_handoff_of_the_first_release_opens_and_loses_its_wrong_labels(tmp_path):
    old = json.loads(Path(__file__).with_name("handoff-0.1.json").read_bytes())
    assert old["work"]["objective"] == "Get rid of uncommitted changes"
    assert validate(old, tmp_path)["status"] == "pass"
    Store(tmp_path).save(old)

    brief = resume(tmp_path).brief
    assert "User: Now port the exporter to the same parser\nAgent: The exporter is ported." in brief
    assert "later words override)\n- Never touch billing.py.\n\n" in brief
    assert "User: The public API must stay as it is." in brief
    assert "no error" not in brief

    later = capture(CaptureRequest(session_id="old", messages=user("Write the release notes")), tmp_path).handoff
    assert (later["lineage"]["parents"], later["work"]["constraints"]) == ([old["id"]], ["Never touch billing.py."])
