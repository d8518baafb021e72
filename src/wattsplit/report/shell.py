"""The frame of every page: one file that holds its styles and scripts, and may fetch nothing."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from wattsplit.appliances import label
from wattsplit.files import StrPath, atomic_output
from wattsplit.report import words
from wattsplit.splitting.result import ADDED_RUNS, CIRCUITS

_HERE = "wattsplit.report"
# Each script is a package and a path inside it.
Script = tuple[str, str]
CHART_SCRIPTS = (("plotly", "package_data/plotly.min.js"), (_HERE, "static/charts.js"))
ELEMENTS = (_HERE, "static/elements.js")
TIMELINE_SCRIPTS = (
    *CHART_SCRIPTS,
    ELEMENTS,
    (_HERE, "static/series.js"),
    (_HERE, "static/timeline.js"),
)


def render_page(
    package: str,
    template: str,
    /,
    *,
    scripts: Sequence[Script] = CHART_SCRIPTS,
    served: bool = False,
    **context: Any,
) -> str:
    """Return a page from a template in the package's `templates` folder.

    The template extends `shell.html`, fills its `title` and `body`, and may import `macros.html`.
    All text is escaped. The functions of `words` are its filters.
    A browser runs only `scripts`, and lets only a `served` page call its own server.
    """
    loaded = [_script(*script) for script in scripts]
    allowed = " ".join(f"'sha256-{digest}'" for _, digest in loaded) or "'none'"
    policy = (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'" + ("; connect-src 'self'" if served else "")
    )
    return (
        _environment(package)
        .get_template(template)
        .render(policy=policy, scripts=[text for text, _ in loaded], **context)
    )


def write_page(page: str, path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Write a page whole or not at all, and never over one of `inputs`."""
    with atomic_output(path, inputs) as draft:
        draft.write_bytes(page.encode(errors="replace"))


@pass_context
def _label(context: Context, name: str) -> str:
    """A page's `titles` are the names by which people are told of its parts."""
    return label(context.get("titles", {}).get(name, name))


@cache
def _script(package: str, path: str) -> tuple[str, str]:
    text = files(package).joinpath(path).read_text("utf-8")
    return text, base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


@cache
def _environment(package: str) -> Environment:
    folders = [files(p) / name for p in (package, _HERE) for name in ("templates", "static")]
    environment = Environment(
        loader=FileSystemLoader([str(folder) for folder in folders]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"ADDED_RUNS": ADDED_RUNS, "CIRCUITS": CIRCUITS}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["label"] = _label
    for name in ("amount", "fixed", "power", "percent", "date", "day_count"):
        environment.filters[name] = getattr(words, name)
    return environment
