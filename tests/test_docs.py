import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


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
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)
    exec(example, {})
    assert (tmp_path / written).stat().st_size > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
