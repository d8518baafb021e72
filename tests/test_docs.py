"""The manual's examples. `make docs` checks its links and anchors, as they are in the site."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer

from wattsplit.cli.app import app
from wattsplit.simulate import simulate_home

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md"))]
QUICKLY = {"train": ["--epochs", "1"], "fleet": ["--workers", "1"]}


def blocks(page):
    return re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.S)


def commands(block):
    """Return the arguments of each call of wattsplit in a shell's block."""
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines())
    return [words[1:] for words in lines if words[:1] == ["wattsplit"]]


@pytest.mark.parametrize(
    ("page", "written"),
    [
        ("splitting.md", "split.parquet"),
        ("second-look.md", "my.wattsplit"),
        ("teaching.md", "taught.wattsplit"),
        ("training.md", "home.wattsplit"),
        ("report.md", "report.html"),
        ("savings.md", "report.html"),
    ],
)
def test_the_example_runs(page, written, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = [code for language, code in blocks(DOCS / page) if language == "python"]
    exec(example, {})
    assert (tmp_path / written).stat().st_size > 0


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """What the guides tell their readers to have at hand."""
    folder = tmp_path_factory.mktemp("reader")
    home = simulate_home(days=42, step=3600).tz_localize(None)
    home.index = pd.date_range("2025-01-27", periods=len(home), freq="h", name="time")
    (folder / "meters").mkdir()
    for name in ("meter.csv", "site.csv", "meters/007.csv"):
        home[["mains"]].to_csv(folder / name)
    home[["mains", "fridge"]][:240].to_csv(folder / "submeters.csv")
    days = home.index[::24].rename("date")
    pd.DataFrame({"temperature": 5 + days.day % 7}, days).to_csv(folder / "weather.csv")
    for name, example in {"mine": "day-night", "offer": "seasons", "tariff": "business"}.items():
        shutil.copy(ROOT / "examples" / "tariffs" / f"{example}.toml", folder / f"{name}.toml")
    return folder


@pytest.mark.parametrize(
    ("guide", "written"),
    [
        ("home-owner", "report.html"),
        ("energy-manager", "site.wattsplit"),
        ("utility", "results/report.html"),
        ("researcher", "runs.csv"),
    ],
)
def test_a_guide_can_be_followed(guide, written, readers_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "reader"))
    for language, code in blocks(DOCS / "guides" / f"{guide}.md"):
        if language == "python":
            exec(code, {})
            continue
        for name, *arguments in commands(code):
            if name != "serve":  # which never ends
                assert not app([name, *arguments, *QUICKLY.get(name, [])], standalone_mode=False)
    assert Path(written).stat().st_size > 0


def test_every_command_has_the_options_that_the_manual_gives_it():
    program = typer.main.get_command(app)
    shell = [code for page in PAGES for language, code in blocks(page) if language == "sh"]
    calls = [call for code in shell for call in commands(code) if not call[0].startswith("-")]
    for name, *arguments in calls:
        program.commands[name].make_context(name, arguments)
    assert {call[0] for call in calls} >= {"split", "home-assistant", "live", "fleet"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_in_the_repository(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
