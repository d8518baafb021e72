"""A model's scores on sub-metered sites, beside those of "always off"."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from wattsplit.errors import WattsplitError
from wattsplit.evaluation.fingerprint import trained_share
from wattsplit.evaluation.metrics import Tally, overall
from wattsplit.formats.circuits import named_as
from wattsplit.model import Model, Scores
from wattsplit.readings import MAINS, Finding, Readings, check_submeters, describe_seconds
from wattsplit.splitting import Split, split_readings
from wattsplit.splitting.part import offered


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Scores per appliance, pooled over the sites, for the model and for "always off".

    Attributes:
        tallies: The sums from which each appliance's scores follow.
        always_off_tallies: The same for an estimate of 0 W.
        on_w: The power in W above which each appliance counts as running.
        trained_on: For each site that the model was trained on, the share of its hours.
        findings: Notes, such as why an appliance or a site has no score.
        unscored_sites: The places of such sites among those given, from 0.
    """

    tallies: dict[str, Tally]
    always_off_tallies: dict[str, Tally]
    on_w: dict[str, float]
    trained_on: dict[str, float]
    findings: tuple[Finding, ...] = ()
    unscored_sites: tuple[int, ...] = ()

    @property
    def scores(self) -> dict[str, Scores]:
        """Each appliance's scores."""
        return {name: tally.scores(self.on_w[name]) for name, tally in self.tallies.items()}

    @property
    def always_off(self) -> dict[str, Scores]:
        """The scores that an estimate of 0 W gets."""
        return {name: off.scores(self.on_w[name]) for name, off in self.always_off_tallies.items()}

    @property
    def table(self) -> pd.DataFrame:
        """A row for each appliance; an undefined score is NaN."""
        rows = {name: tally.figures(self.on_w[name]) for name, tally in self.tallies.items()}
        for name, off in self.always_off.items():
            rows[name] |= {"always_off_mae_w": off.mae_w, "always_off_rmse_w": off.rmse_w}
        return pd.DataFrame.from_dict(rows, orient="index", dtype=float).rename_axis("appliance")

    def to_dict(self) -> dict[str, Any]:
        """Return what `wattsplit evaluate --json` prints."""
        on_w, off = self.on_w, self.always_off_tallies
        return {
            "appliances": {
                name: tally.figures(on_w[name]) | {"always_off": off[name].figures(on_w[name])}
                for name, tally in self.tallies.items()
            },
            "overall": overall(self.tallies.values())
            | {"always_off": overall(self.always_off_tallies.values())},
            "trained_on": self.trained_on,
            "findings": [asdict(finding) for finding in self.findings],
        }

    def __repr__(self) -> str:
        return "\n".join([self.table.round(3).to_string(), *(f.message for f in self.findings)])


def tally_site(
    site: Readings, estimates: pd.DataFrame, on_w: Mapping[str, float]
) -> dict[str, Tally]:
    """Compare `estimates`, on the site's own rows, with each sub-meter that has readings."""
    tallies = {}
    for name in filter(estimates.__contains__, on_w):
        truth, said = site.column(name), estimates[name].to_numpy()
        parts = (Tally.of(truth[s.rows], said[s.rows], on_w[name], s.step) for s in site.stretches)
        if (tally := sum(parts, Tally())).seconds:
            tallies[name] = tally
    return tallies


def check_unaided(result: Split) -> None:
    """Refuse to score a split that was given the answers."""
    if result.measured:
        raise ValueError(f"{result.measured[0]} is measured: score a split with mains_only=True")


def scored_table(result: Split) -> pd.DataFrame:
    """Return a split's table, with zeros for what it skipped because it took the site for no home.

    That is the model's own judgement, so an appliance that it skips counts as missed.
    """
    check_unaided(result)
    if result.profile.home:
        return result.table
    skipped = [name for name in result.profile.ruled_out if name not in result.cannot_be_seen]
    return result.table.assign(**dict.fromkeys(skipped, result[MAINS] * 0))


def _left_out(result: Split, known: Collection[str], scored: Collection[str]) -> list[str]:
    """Say why some sub-meters of the model's appliances have no score. Raise if none has one."""
    site = result.readings
    if not (metered := [name for name in site.appliances if name in known]):
        raise WattsplitError(
            f"{site.name} has no sub-meter for any of the model's appliances "
            f"({', '.join(known)}). Give their watts in columns of those names."
        )
    causes: dict[str, list[str]] = defaultdict(list)
    unseen = {part.name: part for part in result.unseen}
    for name in (name for name in metered if name not in scored):
        if name in unseen:
            step = describe_seconds(unseen[name].max_step)
            causes[f"the model needs a reading every {step} or faster"].append(name)
        elif name not in result.table:
            causes["the model needs a whole day of readings"].append(name)
        else:
            causes["the sub-meter has no readings where there is an estimate"].append(name)
    lines = [
        f"{site.name} has no score for {', '.join(names)}: {cause}."
        for cause, names in causes.items()
    ]
    if not scored:
        raise WattsplitError(f"nothing can be scored. {' '.join(lines)}")
    return lines


def evaluate_model(sites: Sequence[Readings], model: Model) -> Evaluation:
    """Split each site's mains, and score the result wherever the site has a sub-meter.

    A site that cannot be scored gets a finding. It is an error only if none can be.
    """
    on_w = {name: part.on_w for name, part in offered(model).items() if part.source != "floor"}
    tallies: dict[str, Tally] = defaultdict(Tally)
    always_off: dict[str, Tally] = defaultdict(Tally)
    trained_on: dict[str, float] = {}
    findings: list[Finding] = []
    refused: dict[int, WattsplitError] = {}
    for place, site in enumerate(named_as(site, on_w) for site in sites):
        try:
            result = split_readings(site, model)
            said = scored_table(result)
            scored = tally_site(site, said, on_w)
            left_out = _left_out(result, on_w, scored)
            faulty = len(check_submeters(site).findings) > len(site.findings)  # a wrong unit raises
        except WattsplitError as error:
            refused[place] = error
            findings.append(Finding("site_not_scored", f"{site.name} is left out: {error}"))
            continue
        findings += [Finding("not_scored", message) for message in left_out]
        for name, off in tally_site(site, said * np.float32(0), on_w).items():
            tallies[name] += scored[name]
            always_off[name] += off
        findings += result.findings
        if faulty:
            message = (
                f"{site.name} has sub-meters that lag, spike or exceed the mains. They are scored "
                "as recorded; the command `wattsplit check` lists them."
            )
            findings.append(Finding("faulty_submeters", message))
        if unscored := [name for name in site.appliances if name not in on_w]:
            message = f"{site.name} also meters {', '.join(unscored)}, which the model lacks."
            findings.append(Finding("not_in_model", message))
        if share := trained_share(site, model.card.training):
            trained_on[site.name] = share
            message = (
                f"The model was trained on {share:.0%} of {site.name}, so these scores flatter "
                "it. Evaluate on another period or site."
            )
            findings.append(Finding("trained_on_this_data", message, {"share": share}))
    if refused and not tallies:
        raise refused[0]
    return Evaluation(dict(tallies), dict(always_off), on_w, trained_on, (*findings,), (*refused,))
