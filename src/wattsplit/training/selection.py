"""What a training run learns: at which step, and which appliances."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.model.card import MAX_APPLIANCES
from wattsplit.readings import MAINS, Finding, Readings, describe_seconds
from wattsplit.readings.names import name_key

MAX_STEP = 3600
_STEP_RANGE = 6  # one network serves meters up to this many times its own step
_MATERIAL = 0.1  # of a site's time: a step that covers less does not count


def choose_steps(
    readings: Sequence[Readings], wanted: Sequence[str], finest_step: int
) -> tuple[int, int]:
    """Return the network's step and the coarsest that it serves, from the sites that teach it."""
    meters = [site for site in readings if MAINS in site.table]
    if not meters:
        raise WattsplitError("training needs a site with a `mains` column. Add one.")
    if not any(site.appliances for site in readings):
        raise WattsplitError(
            f"{meters[0].name} has no sub-meters to learn from. Add a column of watts for each "
            f"appliance, or use {wording.command('split')}, which needs none."
        )
    keys = set(map(name_key, wanted))
    teaching = [s for s in meters if any(not keys or name_key(n) in keys for n in s.appliances)]
    sites = teaching or meters
    coarsest = max(sites, key=lambda site: site.step)
    if coarsest.step > MAX_STEP:
        raise WattsplitError(
            f"{coarsest.name} has a reading every {describe_seconds(coarsest.step)}. "
            f"Training needs one every {describe_seconds(MAX_STEP)} or faster."
        )
    step = max(finest_step, min(site.step for site in sites))
    if coarsest.step > _STEP_RANGE * step:
        step = coarsest.step
    lesser = [
        own
        for site in sites
        for own, share in _step_shares(site).items()
        if share >= _MATERIAL and own <= min(_STEP_RANGE * step, MAX_STEP)
    ]
    return step, max(step, coarsest.step, *lesser)


def choose_names(wanted: Sequence[str], metered: list[str], logged: list[str]) -> list[str]:
    """Return the appliances to learn, spelt as in the data. `logged` are those of plug logs."""
    known = {name_key(name): name for name in logged + metered}
    for name in wanted:
        if name_key(name) not in known:
            raise WattsplitError(
                f"no site has readings of an appliance {name!r}. "
                f"Choose from: {', '.join(dict.fromkeys(metered + logged))}."
            )
    exact = [name if name in metered + logged else known[name_key(name)] for name in wanted]
    names = list(dict.fromkeys(exact or metered or logged))
    if not names:
        raise WattsplitError(
            "no sub-meter has readings at the same times as its mains. Check them."
        )
    if len(names) > MAX_APPLIANCES:
        raise WattsplitError(
            f"there are {len(names)} appliances, and a model takes {MAX_APPLIANCES}. "
            f"Choose some with {wording.option('appliances')}."
        )
    return names


def report_losses(
    readings: Sequence[Readings], step: int, max_step: int, finest_step: int, left_out: list[str]
) -> Iterator[Finding]:
    """Say what was given and is not used, or not in full."""
    if left_out:
        yield Finding(
            "not_learnt",
            f"Not learnt: {', '.join(left_out)}. No site meters them beside its mains. To learn "
            f"one from a plug's log alone, name it in {wording.option('appliances')}.",
        )
    for site in readings:
        if lost := sum(share for own, share in _step_shares(site).items() if own > max_step):
            yield Finding(
                "too_coarse_to_train_on",
                f"{lost:.0%} of {site.name} is coarser than {describe_seconds(max_step)}, and is "
                "not used. Train on that part apart.",
            )
        if MAINS in site.table and max(site.step, finest_step) < step:
            yield Finding(
                "averaged_for_training",
                f"{site.name} is averaged to {describe_seconds(step)}, the step of a much coarser "
                "site. For a finer model, leave that site out.",
            )


def _step_shares(site: Readings) -> dict[int, float]:
    total = sum(stretch.step * stretch.grid.size for stretch in site.stretches)
    shares: dict[int, float] = defaultdict(float)
    for stretch in site.stretches:
        shares[stretch.step] += stretch.step * stretch.grid.size / total
    return shares
