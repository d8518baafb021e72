"""Making the parts add up to the meter."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from wattsplit.model.answering import providers
from wattsplit.model.card import Sign
from wattsplit.model.network import Estimate
from wattsplit.readings import HOUR, QUARTER, Grid, resample
from wattsplit.readings.resample import Floats
from wattsplit.second_look.revising import Revised
from wattsplit.splitting.limits import by_sign
from wattsplit.splitting.part import Part
from wattsplit.splitting.profile import EXPORT_W, SiteProfile

MIXED_SECONDS = 6 * HOUR  # where readings are rounded, a load may move this far to find room
_FIRST, _LAST = 1, 2  # in a rank, beside a step; a network has no more than 0 there


def place(estimate: Estimate, row: int, grid: Grid, out: Floats) -> Sign:
    """Write one appliance's watts on the meter's clock, with the sign that it can have."""
    sign = estimate.card.appliances[row].sign
    np.clip(resample(estimate.watts[row], estimate.grid, grid), *by_sign(sign, np.inf), out=out)
    return sign


def balance(
    mains: Floats,
    grid: Grid,
    said: Revised,
    profile: SiteProfile,
    parts: Sequence[Part],
    out: Floats | None = None,
    exported: Floats | None = None,
) -> Floats:
    """Return `[parts + other, rows]` on the meter's clock, adding up to `mains` in every row.

    A part that no estimate offers is NaN. `out`, if given, must hold zeros. The finer a network,
    the surer it is, so it takes its share first; always-on comes before the coarsest. The second
    look's loads come before all, but on a coarse meter those without a name come last.
    `exported` is the meter's export register, which shows more than `mains` in a row that also
    imports.
    """
    out = np.zeros((len(parts) + 1, len(mains)), mains.dtype) if out is None else out
    rows, offered = dict(zip((p.name for p in parts), out[:-1], strict=True)), set[str]()
    floor = next((p.name for p in parts if p.source == "floor" and p.sees(grid.step)), "")
    tiers: dict[tuple[int, int], list[Floats]] = {}  # the loads of each rank, best first
    sources: list[tuple[int, Floats]] = []  # with their network's step
    stores: list[Floats] = []
    pieces: dict[str, list[Floats]] = defaultdict(list)  # of each part; the first is its own row
    for name, rank, source in _in_order(said, parts, profile):
        offered.add(name)
        if source:
            pieces[name].append(watts := np.zeros_like(mains) if pieces[name] else rows[name])
            match place(*source, grid, watts):
                case "load":
                    tiers.setdefault(rank, []).append(watts)
                case "generation":
                    sources.append((source[0].card.step, watts))
                case "both":
                    stores.append(watts)
    left = out[-1]
    left[:] = mains
    base = profile.always_on(grid) if floor else None
    limited = base is not None if sources or stores else not profile.generates
    mixed = MIXED_SECONDS if profile.rounded else 0
    for watts in stores:
        if base is not None:  # a battery takes no more than is to be had
            np.minimum(watts, (left - sum(own for _, own in sources) - base).clip(0), out=watts)
        left -= watts
    for step, watts in sources:
        if base is not None:  # while the sun shines, it covers what is known to run
            finer = sum(sum(loads) for (own, _), loads in tiers.items() if own < step)
            least = base + finer - left
            if exported is not None:  # and what left the site, less what other sources gave
                least = np.fmax(least, mains + exported - left)
            least = np.where(watts < EXPORT_W * profile.scale, np.fmax(least, 0), 0)
            watts[:] = -_raised(-watts, least, grid, max(step, mixed))
        left -= watts

    def take(coarse: bool) -> None:
        for (step, turn), loads in tiers.items():
            if (step >= QUARTER or turn == _LAST) == coarse:
                left[:] -= _fit(loads, left, grid, max(step, mixed)) if limited else sum(loads)

    take(coarse=False)
    if base is not None:
        rows[floor][:] = np.clip(left, 0, base) if limited and not mixed else base
        if limited and mixed:
            _fit([rows[floor]], left, grid, mixed)
        left -= rows[floor]
    take(coarse=True)
    for name, watts in rows.items():
        for piece in pieces[name][1:]:
            watts += piece
        if name not in offered and name != floor:
            watts[:] = np.nan
    if (gaps := np.isnan(mains)).any():
        out[:, gaps] = np.nan
    return out


def _in_order(
    said: Revised, parts: Sequence[Part], profile: SiteProfile
) -> list[tuple[str, tuple[int, int], tuple[Estimate, int] | None]]:
    """Return each estimate with its part and its rank, in the order of taking their shares.

    That of an absent appliance is None.
    """
    holders = {appliance: part.name for part in parts for appliance in part.holds}
    order = [
        (holders[name], source[0].card.rank, None if name in profile.absent else source)
        for name, source in providers(said.estimates).items()
        if name in holders
    ]
    first, last = [], []
    loads = providers([said.loads] if said.loads else [])
    for part in (part for part in parts if part.name in loads):
        step = loads[part.name][0].card.step
        if profile.comes_first(part.loads[0]):
            first.append((part.name, (step, _FIRST), loads[part.name]))
        else:
            last.append((part.name, (step, _LAST), loads[part.name]))
    return [*first, *order, *last]


def _fit(loads: Sequence[Floats], room: Floats, grid: Grid, seconds: int) -> Floats:
    """Scale `loads` in place so that they never exceed the `room`, and return their sum.

    Rows that export are left alone. What a row cannot take moves to those that have room within the
    same `seconds`, such as a network's step. So an edge sharpens, and loses no energy.
    """
    total = sum(loads[1:], loads[0].copy())
    limit = np.where(room < EXPORT_W, total, np.maximum(room, 0))
    fitted = np.minimum(total, limit)
    if grid.step < seconds:
        fitted += _moved(total - fitted, np.where(total > 0, limit - fitted, 0), grid, seconds)
    factor = fitted / np.where(total > 0, total, 1)
    for watts in loads:
        watts *= factor
    return fitted


def _raised(watts: Floats, least: Floats, grid: Grid, seconds: int) -> Floats:
    """Raise `watts` to the `least`, at the cost of the other rows within those seconds."""
    raised = np.maximum(watts, least)
    if grid.step < seconds:
        raised -= _moved(raised - watts, raised - least, grid, seconds)
    return raised


def _moved(watts: Floats, spare: Floats, grid: Grid, seconds: int) -> Floats:
    """Share out the watts of each span of seconds among its rows, as far as they have `spare`."""
    coarse = grid.at_step(seconds)
    wanted, all_spare = resample(np.stack([watts, spare]), grid, coarse)
    filled = np.minimum(wanted / np.where(all_spare > 0, all_spare, np.inf), 1)
    return spare * resample(filled, coarse, grid)
