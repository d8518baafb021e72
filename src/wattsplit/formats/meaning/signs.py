"""Which way a meter's numbers count: here import is positive, and in many inverters' it is not."""

from dataclasses import replace

import numpy as np
import pandas as pd

from wattsplit.formats.fields import Field, Fields, on_one_clock
from wattsplit.formats.meaning.solar import dark_and_bright
from wattsplit.formats.options import Options, ask, listed
from wattsplit.readings.assembly.counters import top_ups
from wattsplit.readings.resample import Floats

_NIGHT = [22, 23, 0, 1, 2, 3]
_MIDDAY = [10, 11, 12, 13, 14]
_MOST_HOURS = 20  # of a day's 24; more than the sun shines


def right_way_up(name: str, meter: Fields, made: Fields, options: Options) -> Fields:
    """Return the meter's fields with import positive. Ask if they may be the wrong way up."""
    if (options.multiplier or 1) < 0 or not any(map(has_negatives, meter)):
        return meter
    backwards = [field for field in meter if _is_backwards(field, meter)]
    free = options.multiplier is None and not options.is_load
    if free and not backwards:
        verdict = _counts_export_up(name, meter, made, options)
        if verdict is None:
            cause = f"{name} is negative at night in {listed(f.label for f in meter)}"
            fixes = {"-1": "if import is negative there", "1": "if the site exports at night"}
            raise ask(f"{cause}, and does not say which way it counts", "multiplier", fixes)
        backwards = meter if verdict else []
    if backwards:
        labels = listed(field.label for field in backwards)
        message = f"{name} counts import as negative in {labels}; its sign was turned over."
        options.note("sign_turned", message)
    return [_turned(field) if field in backwards else field for field in meter]


def net_in_export(name: str, given: Fields, options: Options) -> Fields:
    """Return the mains, if what is named export is all the flow, and so negative under import."""
    if not any(map(has_negatives, given)) or given[0].is_counter:
        return []
    return [] if _counts_export_up(name, given, [], options) is False else [*map(_turned, given)]


def flow_of(field: Field) -> Floats:
    """Return numbers that have the sign of a field's flow: a counter's moves, or its values."""
    return field.amounts if field.is_counter else field.values


def has_negatives(field: Field) -> bool:
    return bool(np.fmin.reduce(flow_of(field), initial=0) < 0)


def _turned(field: Field) -> Field:
    counter = field.is_counter or field.counter
    return replace(field, values=0 - field.values, counter=counter, turned=True)


def _is_backwards(field: Field, meter: Fields) -> bool:
    """Return whether a use is never positive, or one phase never is, as under a reversed clamp."""
    if not has_negatives(field) or (flow_of(field) > 0).any():
        return False
    if field.meaning.flow in ("import", "consumption"):
        return True
    alone = any(not has_negatives(other) and (other.values > 0).any() for other in meter)
    all_day = np.ptp(field.rows.time.hour.unique()) == 23 and np.mean(field.values == 0) < 0.05
    return bool(alone and all_day)


def _counts_export_up(name: str, meter: Fields, made: Fields, options: Options) -> bool | None:
    """Return whether export is positive; None if that may be, and is not clear."""
    if meter[0].is_counter and top_ups(meter[0].in_order(meter[0].values)).any():
        return True  # a prepaid balance
    table = on_one_clock(name, meter + made[:1], options)
    table = table[table.iloc[:, : len(meter)].notna().any(axis=1)]
    watts = np.nan_to_num(table.to_numpy().T)
    grid = watts[: len(meter)].sum(axis=0)
    if made and (light := dark_and_bright(np.abs(watts[-1]))):
        night, day = (grid[rows] for rows in light)
        return bool(_negative_share(night) > 0.8 and day.mean() > night.mean())
    return _by_the_clock(grid, pd.DatetimeIndex(table.index))


def _by_the_clock(grid: Floats, time: pd.DatetimeIndex) -> bool | None:
    """Sites import at all hours and export by day. One with a generator of its own may not."""
    hours = np.asarray(time.hour)
    rows = np.bincount(hours, minlength=24)
    if np.count_nonzero(rows) < _MOST_HOURS:
        return False
    above, below = (np.bincount(hours, side.clip(min=0), 24) for side in (grid, -grid))
    never_above = above <= 0.02 * below
    at_all_hours = np.count_nonzero(below > 0.005 * below.max()) >= _MOST_HOURS
    if at_all_hours and np.count_nonzero(never_above & (below > 0)) >= len(_NIGHT):
        return _peaks_downwards(grid[never_above[hours]]) or None
    if str(time.tz) == "UTC":  # which does not say when night is
        steady = np.count_nonzero(never_above & (below > 0)) >= len(_NIGHT)
        longer = np.count_nonzero(below > above) > np.count_nonzero(above > below)
        return None if steady and longer and above.sum() > below.sum() else False
    night, midday = grid[np.isin(hours, _NIGHT)], grid[np.isin(hours, _MIDDAY)]
    if _negative_share(night) < 0.75 or midday.mean() <= 0:
        return False
    sunny = (above / rows.clip(min=1)).argmax() in _MIDDAY and midday.mean() > -night.mean()
    return (sunny and _negative_share(night) > 0.98 and _peaks_downwards(night)) or None


def _negative_share(watts: Floats) -> float:
    return float(-watts.clip(max=0).sum() / (np.abs(watts).sum() or 1))


def _peaks_downwards(watts: Floats) -> bool:
    """Loads rise briefly from a floor, so their peaks show which way is import."""
    low, middle, high = np.quantile(watts, [0.02, 0.5, 0.98])
    return bool(middle - low > 1.5 * (high - middle))
