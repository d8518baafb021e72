"""Terminal output, as plain lines that the terminal wraps, so that paths stay whole.

Rich draws only the progress bar, since loading its console and tables would slow every command.
"""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

if TYPE_CHECKING:
    from wattsplit.readings import Finding


def plain(text: object) -> str:
    """Return text on one line, without the control characters that steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", str(text))


def say(*lines: str) -> None:
    """Print lines that may hold a user's text."""
    print(*map(plain, lines), sep="\n", flush=True)


def warn(line: str) -> None:
    """Print such a line on the error stream."""
    print(plain(line), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    """Print JSON and nothing else."""
    print(json.dumps(value, indent=2, allow_nan=False), flush=True)


def print_findings(findings: Iterable["Finding"]) -> None:
    for message in dict.fromkeys(finding.message for finding in findings):
        say(f"Note: {message}")


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], footer: Sequence[str] = ()
) -> None:
    """Print a column of names and others of figures. A heading may have several lines."""
    headings = zip_longest(*(title.split("\n") for title in header), fillvalue="")
    table = [[*map(plain, row)] for row in (*headings, *rows, footer[: len(header)]) if row]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        figures = (pad + cell for pad, cell in zip(pads[1:], row[1:], strict=True))
        say("  ".join([row[0] + pads[0], *figures]).rstrip())


def figure(value: float | None, spec: str) -> str:
    """Format a number; an undefined one is a dash."""
    return "-" if value is None or value != value else format(value, spec)


def coverage_figure(share: float) -> str:
    """Format the share of a period that had readings, never rounding a gap away."""
    return f"{min(share, 0.999) if share < 1 else 1:.1%}"


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Show a bar on the error stream, and yield the function that sets its share done."""
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True))
    task = bar.add_task(title, total=1)

    def update(done: float) -> None:
        bar.start()  # not before work begins, so that bad input still gets just one line
        bar.update(task, completed=done)

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
