"""What a split's figures do not say by themselves."""

from collections.abc import Iterable, Iterator, Sequence

from wattsplit import wording
from wattsplit.readings import Finding, Readings
from wattsplit.readings.resample import Floats
from wattsplit.splitting.part import Part
from wattsplit.splitting.profile import Site, SiteProfile

_USUAL_ERROR, _ROUNDING = 0.15, 0.001  # of the energy used


def hidden_generation(
    readings: Readings, profile: SiteProfile, parts: Sequence[Part], watts: Floats
) -> Finding | None:
    """Return a note if a site generates more than its parts do. `watts` end with `other`."""
    used = sum(readings.kwh(own.clip(min=0)) for own in watts)
    *made, short = (-readings.kwh(own.clip(max=0)) for own in watts)
    unmade = readings.export_kwh - sum(made)
    signs = (
        all(part.sign == "load" for part in parts if profile.has(part.name)),
        unmade > _ROUNDING * used,
        short > _USUAL_ERROR * used,
        # A home's loads were fitted to the meter, so there this is no error of an estimate.
        profile.always_on_w is not None and readings.kwh(watts[-1]) < -_ROUNDING * used,
    )
    if not any(signs):
        return None
    message = (
        f"{readings.name} generates power that the model does not explain. `other` is net "
        "of it, so the appliances' true shares of the energy used are lower than those shown."
    )
    if unmade >= 0.05:
        message += f" At least {unmade:,.1f} kWh came from no part."
    return Finding("unexplained_generation", message, {"kwh": round(max(unmade, 0.0), 6)})


def business_remark(readings: Readings, site: Site | None) -> Finding:
    """Say that a site is a business, by the user's word (`site`) or by its looks."""
    seems = "is" if site else "looks like"
    return Finding(
        "not_a_home",
        f"{readings.name} {seems} a business, so no household appliances are looked for. To "
        f"split its loads, train a model on sub-meters with {wording.command('train')}."
        + ("" if site else f" {wording.add('site', 'home')} if it is a home."),
    )


def own_use_remark(
    readings: Readings, profile: SiteProfile, parts: Iterable[Part]
) -> Iterator[Finding]:
    """Say what an estimate of generation means, on a meter that shows no export."""
    made = [p.name for p in parts if p.sign == "generation" and profile.has(p.name)]
    if made and profile.survey:
        yield Finding(
            "own_use_only",
            f"{readings.name} shows no export, so the figure for {made[0]} is only what the site "
            "used itself.",
        )


def remarks(
    readings: Readings,
    profile: SiteProfile,
    parts: Sequence[Part],
    unseen: Sequence[Part],
    site: Site | None,
) -> Iterator[Finding]:
    """Say what was not looked for, and what the meter cannot show."""
    if not profile.home:
        yield business_remark(readings, site)
    elif profile.ruled_out:
        message = f"Looking for {', '.join(profile.ruled_out)} needs a whole day of readings."
        yield Finding("too_short_for_some", message)
    if owned := [p.name for p in unseen if p.chance == 1 and p.name not in profile.ruled_out]:
        message = f"{', '.join(owned)} cannot be seen at this step, and counts as `other`."
        yield Finding("owned_but_unseen", message)
    if not profile.generates:
        yield from own_use_remark(readings, profile, parts)
    if profile.rounded:
        yield Finding(
            "coarsely_rounded",
            f"The readings of {readings.name} are coarsely rounded. The parts are good for a day "
            "or longer, and not for a single row.",
        )
