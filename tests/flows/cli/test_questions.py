import os
import pty
import select
import subprocess
import sys
from datetime import timedelta

import polars as pl
import pytest

from fraudjob.settings import load_settings


@pytest.fixture
def export(tmp_path):
    """A file whose dates, label, positive value and delay are all in doubt."""
    rows = range(360)
    pl.DataFrame(
        {
            "date": [f"{n // 30 + 1:02}/03/2024 {n % 24:02}:00" for n in rows],
            "amount": [n % 17 + 0.5 for n in rows],
            "fate": ["lost" if n % 6 == 0 else "kept" for n in rows],
        }
    ).write_csv(tmp_path / "export.csv")
    return tmp_path / "export.csv"


def in_a_terminal(export, dialogue, *options):
    """Run `init` in a terminal, typing each answer at its prompt. Return its status and screen."""
    screen, device = pty.openpty()
    command = [sys.executable, "-c", "from fraudjob.flows.cli import main; main()", "init", export]
    streams = {"stdin": device, "stdout": device, "stderr": device}
    shown, seen = "", 0
    with subprocess.Popen([*command, *options], cwd=export.parent, **streams) as process:
        try:
            for prompt, answer in dialogue:
                while not (prompt in shown[seen:] and shown.endswith("): ")):
                    assert select.select([screen], [], [], 60)[0], shown
                    shown += os.read(screen, 1 << 16).decode()
                seen = len(shown)
                os.write(screen, answer.encode())
            process.wait(60)
            while select.select([screen], [], [], 0.1)[0]:
                shown += os.read(screen, 1 << 16).decode()
        finally:
            process.kill()
            os.close(screen), os.close(device)
    return process.returncode, shown


def test_in_a_terminal_each_question_is_asked_and_a_wrong_answer_is_asked_again(export):
    dialogue = [
        ("--date-order (", "backwards\n"),
        ("--date-order (", "dmy\n"),
        ("--label (", "fat\n"),
        ('Did you mean "fate"', "fate\n"),
        ("--positive (", "lost\n"),
        ("--label-delay (Enter for 0d)", "2d\n"),
    ]
    status, shown = in_a_terminal(export, dialogue)
    settings = load_settings(export.parent)
    assert (status, settings.source.date_order, settings.delay) == (0, "dmy", timedelta(2))
    assert (settings.columns.label, settings.labels.positive) == ("fate", ["lost"])
    assert "--label fate --positive lost --label-delay 2d --date-order dmy" in shown


@pytest.mark.parametrize("answer", ["\n", "\x04"], ids=["Enter", "Ctrl-D"])
def test_a_question_with_no_answer_writes_nothing(export, answer):
    status, shown = in_a_terminal(export, [("--label (", answer)], "--date-order", "dmy")
    assert status == 2 and "Nothing was written" in shown
    assert list(export.parent.iterdir()) == [export]


def test_json_is_never_interrupted_by_a_question(export):
    status, shown = in_a_terminal(export, [], "--date-order", "dmy", "--json")
    assert status == 2 and '"exit_status": 2' in shown


def test_without_a_terminal_each_question_names_its_option(export, in_process):
    command = ["init", export, "--job", export.parent / "job"]
    for option, answer in {"--date-order": "dmy", "--label": "fate", "--positive": "lost"}.items():
        ended = in_process(*command)
        assert ended.returncode and option in ended.stderr
        command += [option, answer]
    assert in_process(*command).returncode == 0
