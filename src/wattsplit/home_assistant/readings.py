"""Home Assistant's meters as Readings: hourly for years, and in detail for some weeks."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from wattsplit.errors import WattsplitError
from wattsplit.home_assistant import detail
from wattsplit.home_assistant.connection import Server
from wattsplit.home_assistant.dashboard import Meter, Setup, read_setup
from wattsplit.home_assistant.folder import Folder
from wattsplit.home_assistant.hours import Hours
from wattsplit.home_assistant.recorder import Recorder
from wattsplit.readings import DAY, HOUR, MAINS, Finding, Grid, Readings, resample
from wattsplit.readings.checks.plausibility import check_meter
from wattsplit.readings.columns import EXPORT, IMPORT
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import runs
from wattsplit.readings.steps import Flags
from wattsplit.readings.types import Origin, stretches_on

NAME = "Home Assistant"
_LEAST_HOURS, _PAUSE_HOURS = 2, 48  # of a fine stretch, and of a hole that does not end it


def read_meter(
    server: Server, folder: Folder, sensors: Sequence[str] = ()
) -> tuple[Readings, Setup]:
    """Return the readings that the next update would split. This writes nothing, there or here."""
    with server.connected() as connection:
        recorder = Recorder(connection)
        hours = Hours.read(recorder, read_setup(recorder, sensors))
        fresh = dict(detail.new_days(recorder, hours.setup, folder, hours.grid.end))
    return assemble(hours, lambda day: fresh[day] if day in fresh else folder.day(day)), hours.setup


def assemble(
    hours: Hours, kept: Callable[[int], pd.DataFrame], fine_end: int | None = None
) -> Readings:
    """Return all the hours, with the `kept` days' detail in the weeks up to `fine_end`."""
    setup, grid = hours.setup, hours.grid
    hourly = {meter.column: hours.watts(meter).to_numpy() for meter in setup.meters}
    end = min(fine_end or grid.end, grid.end)
    days = range(detail.fine_start(end), end, DAY) if setup.grid.power else range(0)
    fine = _Fine([kept(day) for day in days], days.start, grid)
    step = detail.step_of(fine.column(detail.CHANGED).ravel())
    shown = fine.agrees(setup.grid, hourly[MAINS])
    spans = runs(shown, _LEAST_HOURS, _PAUSE_HOURS) * HOUR + days.start if step else np.zeros(0)
    edges = [grid.start, *spans.ravel().tolist(), grid.end]
    grids = [
        Grid(start, own, (stop - start) // own)
        for number, (start, stop) in enumerate(pairwise(edges))
        if start < stop and (own := step if number % 2 and step else HOUR)
    ]

    def on_grids(by_hour: Floats, in_detail: Floats | None = None) -> Floats:
        return np.concatenate(
            [
                resample(by_hour.astype(np.float32), grid, own)
                if in_detail is None or own.step == HOUR
                else resample(in_detail, fine.grid, own)
                for own in grids
            ]
        )

    columns = {
        m.column: on_grids(hourly[m.column], fine.watts(m, hourly[m.column])) for m in setup.meters
    }
    whole = {device.key: columns[device.column] for device in setup.devices}
    for device in setup.devices:
        inner = [np.nan_to_num(whole[d.key]) for d in setup.devices if d.parent == device.key]
        columns[device.column] = (whole[device.key] - sum(inner)).clip(min=0)
    if setup.grid.minus:
        by_hour = np.concatenate([np.full(own.size, own.step == HOUR) for own in grids])
        given = on_grids(hours.registers[EXPORT].to_numpy())
        given = np.where(by_hour, given, -columns[MAINS].clip(max=0))
        columns |= {IMPORT: columns[MAINS] + given, EXPORT: given}
    starts = np.concatenate([own.starts for own in grids]).astype("M8[s]").astype("M8[us]")
    index = pd.DatetimeIndex(starts, tz="UTC", name="time").tz_convert(setup.zone)
    findings = [*setup.findings]
    if len(days) and not shown.any() and not np.isnan(fine.column(MAINS)).all():
        findings.append(_disagreement(setup.grid))
    origins = tuple(
        Origin(id, meter.column, "kWh", "energy", "start")
        for meter in setup.meters
        for id in (*meter.plus, *meter.minus)
    )
    table = pd.DataFrame(columns, index, copy=False)
    readings = Readings(table, stretches_on(grids), NAME, (), tuple(findings), origins)
    try:
        return check_meter(readings)
    except WattsplitError as error:  # whose advice is for a file
        cause = str(error).partition(". ")[0]
        raise WattsplitError(f"{cause}. Correct the grid's statistics there.") from None


class _Fine:
    """Some days of kept readings, in a row."""

    def __init__(self, days: Sequence[pd.DataFrame], start: int, hours: Grid) -> None:
        self.grid = Grid(start, detail.STEP, len(days) * DAY // detail.STEP)
        self._days, self._hours = days, hours

    def column(self, key: str) -> Floats:
        """Return `[days, hours, rows]`."""
        values = np.full((len(self._days), DAY // detail.STEP), np.nan, np.float32)
        for row, day in zip(values, self._days, strict=True):
            if name := detail.column_of(day, key):
                row[: len(day)] = day[name]
        return values.reshape(len(self._days), 24, detail.PER_HOUR)

    def agrees(self, meter: Meter, hourly: Floats) -> Flags:
        return detail.agrees(self.column(meter.key), self._by_day(hourly)).ravel()

    def watts(self, meter: Meter, hourly: Floats) -> Floats:
        """Return a meter's watts, with the hour's mean wherever its detail is missing or wrong."""
        fine, means = self.column(meter.key), self._by_day(hourly)
        usable = detail.agrees(fine, means)[..., None] & ~np.isnan(fine)
        return np.where(usable, fine, means[..., None]).ravel()

    def _by_day(self, hourly: Floats) -> Floats:
        own = pd.Series(hourly, self._hours.starts).reindex(self.grid.at_step(HOUR).starts)
        return own.to_numpy(np.float32).reshape(-1, 24)


def _disagreement(grid: Meter) -> Finding:
    message = (
        f"{' and '.join(id for id, _ in grid.power)} does not match the grid's energy, so only "
        "hourly readings are used. It must cover every phase, and be positive on import."
    )
    return Finding("power_sensor_disagrees", message)
