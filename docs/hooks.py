"""MkDocs hooks: the pages that lie outside docs/, and the reference made from the commands."""

import html
import re
from pathlib import Path

import typer
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

from wattsplit.cli.app import app

ROOT = Path(__file__).parent.parent
# Where each file of the repository goes in the site.
OUTSIDE = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
    "LICENSE": "licence.txt",
    **{f"examples/tariffs/{p.name}": f"tariffs/{p.name}" for p in ROOT.glob("examples/tariffs/*")},
}


def on_files(files, config):
    for source, target in OUTSIDE.items():
        files.append(File.generated(config, target, abs_src_path=str(ROOT / source)))


def on_page_markdown(markdown, page, **_):
    """Point links, which are written to work in the repository, at their places in the site."""

    def moved(link):
        path = (Path(page.file.abs_src_path).parent / link[0]).resolve().relative_to(ROOT)
        place = OUTSIDE.get(path.as_posix(), path.as_posix().removeprefix("docs/"))
        return "../" * page.file.src_uri.count("/") + place

    markdown = re.sub(r"(?<=\]\()(?!https?:)[^)#]+", moved, markdown)
    return re.sub("<!-- commands -->", lambda _: "\n\n".join(command_reference()), markdown)


def on_post_page(output, page, **_):
    if fetched := re.findall(r'<(?:link|script|img|iframe)\b[^>]*="((?:https?:)?//[^"]+)', output):
        raise PluginError(f"{page.file.src_uri} would fetch {fetched[0]}. Keep a copy in docs/.")


def command_reference():
    """Yield a section for each command. A group of options that they share is listed once."""
    shared = {}
    for name, command in typer.main.get_command(app).commands.items():
        context, arguments, groups = typer.Context(command), [], {}
        for param in command.params:
            usage, text = param.get_help_record(context)
            if param.param_type_name == "argument":
                arguments.append(usage := param.metavar)
            groups.setdefault(param.rich_help_panel, []).append((usage, text))
        yield f"## {name}\n\n{command.help}"
        yield f"```text\n{' '.join(['wattsplit', name, *arguments])} [OPTIONS]\n```"
        yield _table(groups.pop(None))
        for title in map(str.lower, groups):
            yield f"It also takes the options for [{title}](#{title.replace(' ', '-')})."
        shared |= groups
    for title, records in shared.items():
        yield f"## {title}\n\n{_table(records)}"


def _table(records):
    rows = [
        f"| `{usage}` | {html.escape(text).replace('|', '&#124;')} |" for usage, text in records
    ]
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows])
