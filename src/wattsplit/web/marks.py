"""Marked runs and the site's clock."""

from collections.abc import Callable, Sequence
from datetime import tzinfo

import pandas as pd

from wattsplit.web.schemas import PageMark


def on_clock(marks: Sequence[PageMark], zone: tzinfo | None) -> list[PageMark]:
    """Give each time the site's zone, so that marks with and without an offset can be mixed."""
    if zone is None:
        return list(marks)
    return _retimed(
        marks, lambda t: t.tz_convert(zone) if t.tz else t.tz_localize(zone, True, "shift_forward")
    )


def on_wall(marks: Sequence[PageMark]) -> list[PageMark]:
    """Return marks as their clock showed them, to follow readings whose stamps have no zone."""
    return _retimed(marks, lambda time: time.tz_localize(None))


def as_table(marks: Sequence[PageMark]) -> pd.DataFrame:
    return pd.DataFrame([dict(mark) for mark in marks])


def _retimed(
    marks: Sequence[PageMark], move: Callable[[pd.Timestamp], pd.Timestamp]
) -> list[PageMark]:
    return [
        m.model_copy(
            update={"start": move(pd.Timestamp(m.start)), "end": move(pd.Timestamp(m.end))}
        )
        for m in marks
    ]
