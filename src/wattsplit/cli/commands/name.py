"""`wattsplit name`."""

from typing import Annotated, Any

import typer

from wattsplit.cli.commands.train import OutputOption, check_model_output
from wattsplit.cli.console import say
from wattsplit.cli.options import (
    CircuitOption,
    HasNotOption,
    HasOption,
    MainsOnlyOption,
    MeterFiles,
    ModelOption,
    SiteOption,
    names,
)
from wattsplit.cli.reading import with_read_options
from wattsplit.errors import WattsplitError


@with_read_options
def name(
    meter: MeterFiles,
    part: Annotated[
        list[str],
        typer.Option(
            "--part",
            metavar="PART=NAME",
            help="A part of the split, and its new name. Parts of one name are merged.",
        ),
    ],
    output: OutputOption,
    model: ModelOption = None,
    has: HasOption = None,
    has_not: HasNotOption = None,
    site: SiteOption = None,
    circuit: CircuitOption = None,
    mains_only: MainsOnlyOption = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Name a load, correct a name or merge two parts, in a model for your later readings."""
    check_model_output(output, [*meter, *([model] if model else [])])
    given: dict[str, str] = {}
    for option in part:
        old, sign, new = option.partition("=")
        if not sign:
            raise WattsplitError(f'"{option}" gives no new name. Write --part "{option}=NAME".')
        if given.setdefault(old, new) != new:
            raise WattsplitError(f"{old} is given two names. Keep one.")

    from wattsplit.home_assistant.door import read
    from wattsplit.model import load_model
    from wattsplit.readings.names import name_key
    from wattsplit.splitting.measured import parse_names, split_measured
    from wattsplit.splitting.naming import with_names
    from wattsplit.splitting.pipeline import known_names

    start, readings = load_model(model), read(meter, **reading)
    check_model_output(output, [*readings.sources, *start.sources])
    told = site, parse_names(circuit), mains_only
    owned, lacking = known_names(start, names(has), names(has_not))
    before = split_measured(readings, start, owned, lacking, *told)
    named = with_names(before, given)
    known = {*named.appliances, *named.card.given_names}
    owned, lacking = ([name for name in own if name in known] for own in (owned, lacking))
    after = split_measured(readings, named, owned, lacking, *told)
    named.save(output)
    for own, row in after.energy.iterrows():
        if own not in before.parts or name_key(str(own)) in map(name_key, given.values()):
            kwh = f"{row['kwh']:,.1f} kWh ({row['kwh_low']:,.1f} to {row['kwh_high']:,.1f})"
            say("; ".join(filter(None, [f"{own}: {kwh}", after.description(str(own))])) + ".")
    say(f"Wrote {output}. Split with it by adding --model {output}")
