"""`wattsplit demo`."""

from dataclasses import replace
from typing import Annotated

import typer

from wattsplit.cli.console import figure, out, print_table
from wattsplit.cli.split import print_period


def demo(seed: Annotated[int, typer.Option(min=0, help="Simulate another home.")] = 0) -> None:
    """Split a simulated home, and show the result beside its truth."""
    from wattsplit import api
    from wattsplit.evaluation import tally_site
    from wattsplit.formats import read
    from wattsplit.readings import OTHER
    from wattsplit.simulate import simulate_home

    home = replace(read(simulate_home(days=14, seed=seed)), name="A simulated home")
    result = api.split(home)  # which reads only the mains
    on_w = {name: result.model.card.appliances[name].on_w for name in home.appliances}
    tallies = tally_site(home, result.table, on_w)
    scores = {name: tally.scores(on_w[name]) for name, tally in tallies.items()}
    parts = [(name, s.estimated_kwh, s.true_kwh, s.f1) for name, s in scores.items()]
    total = result.mains_kwh
    parts.append((OTHER, total - sum(p[1] for p in parts), total - sum(p[2] for p in parts), None))
    rows = [
        (name, f"{said:.2f}", f"{true:.2f}", f"{said / total:.1%}", figure(f1, ".2f"))
        for name, said, true, f1 in parts
    ]
    print_period(result)
    header = ("", "estimated kWh", "true kWh", "share", "F1")
    print_table(header, rows, ("mains", f"{total:.2f}", f"{total:.2f}", "", ""))
    out.print(
        "\nF1 is 1 when every run is found at the right time. Real homes are harder than\n"
        "simulated ones. For your own: wattsplit split METER.csv"
    )
