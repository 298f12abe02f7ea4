"""`loopd chat`."""

import ptyprocess
import pytest

RUN = {"call": "loopd_command_start", "with": {"title": "echo", "command": "cat"}}


@pytest.mark.slow
def test_one_message_or_piped_lines(chat, loopd):
    chat.on(RUN=[RUN, {"say": "It runs."}], hello=[{"say": "Hi there."}], BUSY=[{"fail": "rate_limit"}])
    answered = loopd.run("chat", "hello", "you")
    assert answered.returncode == 0 and answered.stdout.endswith("──\nHi there.\n")

    asked = loopd.run("chat", "RUN")
    assert "command: cat" in asked.stdout and "loopd chat yes" in asked.stderr and "Hi" not in asked.stdout
    assert "It runs." in loopd.json("chat", "yes")["text"]

    piped = loopd.run("chat", input="RUN\nno\n/clear\n\nlast words")
    assert piped.returncode == 0 and piped.stdout.endswith("Noted.\n")
    assert chat.results()[-1]["errorCode"] == "denied"
    assert "last words" in chat.text() and "RUN" not in chat.text()

    failed = loopd.run("chat", "BUSY")
    assert failed.returncode == 1 and "Too many requests" in failed.stdout
    assert loopd.run("chat", "--clear", "hello").returncode == 2
    assert loopd.run("chat", "--clear").stdout == "Cleared the chat.\n" and chat.text() == ""


@pytest.mark.slow
def test_a_conversation_on_a_terminal(chat, loopd):
    chat.on(endless=[{"say": "Let me think."}, {"wait": None}], hello=[{"say": "Hi there."}])
    chat.say("earlier words")
    terminal = ptyprocess.PtyProcess.spawn([*loopd.command, "chat"], cwd=loopd.repo, env=loopd.env)

    def expect(text):
        seen = b""
        while text.encode() not in seen:
            seen += terminal.read()
        return seen.decode()

    try:
        assert "earlier words" in expect("Ctrl+D")
        terminal.write(b"endless\n")
        expect("Let me think.")
        terminal.sendintr()
        expect("Interrupted.")
        loopd.kill_server()
        chat.send("hello from an editor")
        expect("Hi there.")
        terminal.sendeof()
        assert terminal.wait() == 0
    finally:
        terminal.close(force=True)
