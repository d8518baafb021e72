"""Research data sets as published: REDD, UK-DALE, REFIT and NILMTK's HDF5."""

from collections.abc import Sequence
from pathlib import Path

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.formats.options import Options, UnclearError, listed, matching
from wattsplit.formats.research import dat, nilmtk, refit
from wattsplit.formats.research.house import House
from wattsplit.readings import Readings
from wattsplit.readings.checks.plausibility import check_meter
from wattsplit.readings.limits import MAX_FILES


def read_research(paths: Sequence[Path], options: Options) -> list[Readings]:
    """Return the houses that `options.meter` picks, or nothing if this is no research data.

    Training data may be several houses, as `1,2,5` or `all`.
    """
    houses = [house for path in paths for house in _houses(path)]
    if not houses:
        return []
    where = paths[0].name or paths[0].resolve().name
    if len(paths) > 1:
        raise WattsplitError("a house of a research data set is a whole site. Give only one.")
    scaled = options.multiplier or (options.unit and options.unit.name != "W")
    if options.kind == "counter" or options.column or options.stamps or scaled:
        raise WattsplitError(
            f"{where} is research data, whose layout is known and in watts. "
            f"{wording.leave_out('unit', 'cumulative', 'column', 'stamps', 'multiplier')}."
        )
    picked = _pick(where, houses, options)
    return [check_meter(house.read(options.zone), options.max_kw) for house in picked]


def _houses(path: Path) -> list[House]:
    if path.is_file():
        return refit.houses(path) or nilmtk.houses(path)
    inside = sorted(path.iterdir(), key=lambda e: (len(e.name), e.name)) if path.is_dir() else []
    if len(inside) > MAX_FILES:
        return []
    named = [entry for entry in inside if "house" in entry.name.lower()]
    return dat.houses(path) or [one for at in named for one in dat.houses(at) or refit.houses(at)]


def _pick(where: str, houses: list[House], options: Options) -> list[House]:
    wanted = options.meter
    if (wanted is None and len(houses) == 1) or (wanted == "all" and options.plugs):
        return houses
    picks = [matching(part, [house.ids for house in houses]) for part in (wanted or "").split(",")]
    if all(len(pick) == 1 for pick in picks) and (len(picks) == 1 or options.plugs):
        return [houses[at] for at in dict.fromkeys(pick[0] for pick in picks)]
    ids = [house.ids[0] for house in houses]
    if len(set(ids)) < len(ids):
        ids = [house.ids[-1] for house in houses]
    cause = f'has no one house "{wanted}". It holds' if wanted else f"holds {len(ids)} houses:"
    more = "another, a list with commas, or all" if options.plugs else "another"
    fix = wording.choose("meter", {ids[0]: ""}, more)
    raise UnclearError(f"{where} {cause} {listed(ids, 30)}. {fix}.", "meter", ids)
