"""The second look's place in a split: after the networks, and before the balance."""

from collections.abc import Mapping, Sequence

from wattsplit.model import Model
from wattsplit.model.network import Estimate
from wattsplit.readings import MAINS, Grid, Readings
from wattsplit.readings.resample import Floats
from wattsplit.second_look.learning import learn, step_to_look_at
from wattsplit.second_look.look import as_array
from wattsplit.second_look.revising import Revised, revised
from wattsplit.splitting.profile import SiteProfile


def look_again(
    readings: Readings,
    model: Model,
    profile: SiteProfile,
    estimates: Sequence[Sequence[Estimate]],
    observed: Mapping[int, int],
    told: Mapping[str, bool],
    unnamed: bool,
) -> tuple[SiteProfile, list[Revised]]:
    """Learn from each stretch's `estimates`, and return the profile and the stretches, revised.

    `observed` is the seconds of readings at each step.
    """
    named = [load for load in model.card.named if told.get(load.name, True)]
    said, mains = [Revised(own) for own in estimates], readings.column(MAINS)
    step = step_to_look_at(observed, bool(named), profile.home)
    if step is None or profile.rounded:  # rounding makes edges of its own
        return profile, said
    views = {
        number: profile.view(mains[stretch.rows], stretch.grid, estimates[number], step, model)
        for number, stretch in enumerate(readings.stretches)
        if stretch.step <= step
    }
    look = learn([*views.values()], step, profile.survey, named, model.card.renamed, unnamed)
    for number, view in views.items():
        said[number] = revised(view, look)
    return profile.model_copy(update={"look": look}), said


def with_look(
    mains: Floats,
    grid: Grid,
    meter_step: int,
    estimates: Sequence[Estimate],
    profile: SiteProfile,
    model: Model,
) -> Revised:
    """Return some readings' estimates, revised by what the profile has learnt."""
    look = profile.look
    if look is None or meter_step > look.step or not (look.fine or look.loads):
        return Revised(estimates)
    view = profile.view(mains, grid, estimates, look.step, model)
    view.know(as_array(look.signatures), as_array(look.appliances))
    return revised(view, look)
