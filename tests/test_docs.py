"""The docs' settings, commands, code and links, held to the product."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xgboost
from fraudjob.flows import cli
from fraudjob.flows.cycle import cycle

import jobs
from fraudjob.settings import Boosting, Section, Settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW = ("serve", "trigger", "demo", "compare")  # only parsed here; tests/flows runs them


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M)
    return [code for language, code in found if language in languages]


def commands(page):
    lines = (
        line.removeprefix("$ ")
        for code in blocks(page, "sh", "console")
        for line in code.splitlines()
    )
    return [
        shlex.split(line, comments=True) for line in lines if line.startswith(("fraudjob ", "cp "))
    ]


def pages_with(find):
    return pytest.mark.parametrize("page", [p for p in PAGES if find(p)], ids=lambda p: p.name)


def test_every_setting_is_documented_with_its_default():
    documented, table = {}, ""
    for line in (ROOT / "docs" / "settings.md").read_text().splitlines():
        table = line[3:] if line.startswith("## ") else table
        if row := re.match(r"\| `(\w+)` \| (?:`(.*?)` )?\|", line):
            documented[table, row[1]] = row[2] and tomllib.loads(f"x = {row[2]}")["x"]
    actual = {}
    for name, value in Settings():
        if isinstance(value, Section):
            actual |= {(name, key): each for key, each in value.model_dump(mode="json").items()}
        else:
            actual["", name] = value
    assert documented == actual | {("", "name"): None, ("training", "xgboost"): {}}
    assert all(
        f"`{key}`" in (ROOT / "docs" / "settings.md").read_text() for key in Boosting.model_fields
    )


@pages_with(lambda page: blocks(page, "toml"))
def test_settings_examples_are_valid(page):
    for code in blocks(page, "toml"):
        Settings.model_validate(jobs.merged(jobs.CARDS, tomllib.loads(code)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


@pytest.fixture
def desk(card_job, card_rows, monkeypatch):
    """A job's folder as the current one, with the files that the examples name."""
    history, new = jobs.days_of(card_rows, 0, 44), jobs.days_of(card_rows, 45).drop("is_fraud")
    for name, rows in {"history": history, "export": history, "new": new}.items():
        rows.write_csv(card_job / f"{name}.csv")
    (card_job / "scores.csv").write_text("bad;pd\n0;0,1\n1;0,7\n0;0,3\n")
    monkeypatch.chdir(card_job)
    return card_job


def set_the_scene(words, desk, card_rows):
    if words[1] == "init":
        (desk / "fraudjob.toml").unlink()
        for folder in ("state", "out", "inbox"):
            shutil.rmtree(desk / folder)
    if "chargebacks/" in words:
        history = jobs.days_of(card_rows, 0, 44)
        history.drop("is_fraud").write_csv(desk / "history.csv")
        (desk / "chargebacks").mkdir()
        jobs.send(desk, "all.csv", history.filter(is_fraud=1).select("payment_id"), "chargebacks")
        customers = history.group_by("customer_id").agg(usual=pl.median("amount"))
        customers.sort("customer_id").write_csv(desk / "customers.csv")
    if words[1] == "explain":
        ids = pl.format("{}", pl.int_range(pl.len()) + 1_110_900)
        jobs.send(desk, "2018-07-25.csv", jobs.new_day(card_rows, 45).with_columns(payment_id=ids))
        cycle(desk)
    if words[1] in ("discard", "release"):
        day = jobs.days_of(card_rows, 46 + (words[1] == "release"))
        jobs.send(desk, words[2], day.with_columns((pl.col("amount") * 100).round()))
        assert cycle(desk).verdict == "held"


@pages_with(commands)
def test_commands_run(page, desk, card_rows):
    for words in commands(page):
        words = [word.replace("/srv/cards", str(desk)) for word in words]
        if words[0] == "cp":
            shutil.copy(*words[1:])
        elif words[1] in SLOW:
            cli._app().parse_args(words[1:], exit_on_error=False)
        else:
            set_the_scene(words, desk, card_rows)
            assert cli.execute(words[1:]) == 0, words
            if words[1] == "init" and page.name != "README.md":  # which trains with the defaults
                written = tomllib.loads((desk / "fraudjob.toml").read_text())
                jobs.configure(desk, written)


@pages_with(lambda page: blocks(page, "python"))
def test_python_examples_run(page, desk):
    x = np.random.default_rng(0).normal(size=(200, 3))
    booster = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(x, x[:, 0] > 1), 3)
    booster.save_model("model.json")
    shutil.copy(next(desk.glob("out/*/summary.json")), desk)
    given = {"X": x, "booster": booster, "reference": x[:, 0], "today": x[:, 1], "Path": Path}
    given["frame"] = pl.DataFrame({"is_fraud": x[:, 0] > 1, "score": x[:, 0]})
    for code in blocks(page, "python"):
        exec(code, dict(given))
