"""`wattsplit benchmark`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wattsplit.cli.console import (
    figure,
    print_findings,
    print_json,
    print_table,
    progress_bar,
    say,
    warn,
)
from wattsplit.cli.options import EpochsOption, JsonOption, names
from wattsplit.cli.reading import with_read_options
from wattsplit.methods import DEFAULT, own_method_names

if TYPE_CHECKING:
    from wattsplit.benchmark import Benchmark

_SCORES = {
    "f1": ("\nF1", ".2f"),
    "mae_w": ("MAE\nW", ",.1f"),
    "accuracy": ("\naccuracy", ".3f"),
    "energy_error": ("energy\nerror", ".2f"),
    "sae": ("\nSAE", ".2f"),
    "nde": ("\nNDE", ".2f"),
}
_COSTS = {
    "training_cpu_seconds": ("train\nCPU s", ",.1f"),
    "readings_per_cpu_second": ("readings\na CPU s", ",.0f"),
}


@with_read_options
def benchmark(
    sites: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="SITE...",
            help="Readings of the mains and of each appliance. "
            "With a protocol that names its sites: the folder or file that holds them.",
        ),
    ] = None,
    methods: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help=f"Any of {', '.join(own_method_names())}, or an installed package's. "
            "Also builtin, or a model's file, which are scored as they are.",
        ),
    ] = DEFAULT,
    protocol: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE",
            help="time: train on a site's first 80%, test on the rest. "
            "leave-one-site-out: test on each site, trained on the others. "
            "redd, ukdale: the usual houses of those data sets. Or a TOML file of your own.",
        ),
    ] = "time",
    adapt: Annotated[
        bool, typer.Option("--adapt", help="Run a protocol although the data falls short of it.")
    ] = False,
    seeds: Annotated[int, typer.Option(metavar="N", help="Train each method this often.")] = 3,
    appliances: Annotated[
        str | None, typer.Option(metavar="A,B", help="Score only these. The default is all.")
    ] = None,
    epochs: EpochsOption = None,
    cache: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep finished runs here, and reuse them.")
    ] = None,
    as_json: JsonOption = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write every run to a .json or .csv file."
        ),
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Compare methods on sub-metered sites, beside "always off"."""
    from wattsplit.benchmark import PROTOCOLS, load_protocol, run_benchmark
    from wattsplit.benchmark.results import check_results_output
    from wattsplit.formats import read_site

    places = sites or []
    if output:
        check_results_output(output, places)
    plan = None if protocol in PROTOCOLS else load_protocol(protocol)
    named = plan.read_sites(places, **reading) if plan else {}
    readings = [*named.values()] if plan else [s for p in places for s in read_site(p, **reading)]
    if output:
        check_results_output(output, [path for site in readings for path in site.sources])
    with progress_bar("Benchmarking") as progress:
        result = run_benchmark(
            named if plan else readings,
            names([methods]),
            protocol=plan or protocol,
            adapt=adapt,
            seeds=seeds,
            appliances=names([appliances or ""]),
            epochs=epochs,
            cache=cache,
            progress=progress,
        )
    try:
        print_json(result.to_dict()) if as_json else _print_benchmark(result)
    finally:  # hours of work outlive a closed pipe, and a full disk
        if output:
            result.save(output)
    for line in dict.fromkeys(map(str, result.failures)):
        warn(f"error: {line}")
    if result.failures:
        raise typer.Exit(1)


def _print_benchmark(result: "Benchmark") -> None:
    seeds = f"mean ± standard deviation over {result.seeds} seeds"
    say(f"Protocol: {result.protocol}; {seeds if result.seeds > 1 else 'one seed'}.")
    for site in result.training:
        if summary := result.summary(site):
            appliances = ", ".join(next(iter(summary.values()))["appliances"])
            _print_summary(f"Tested on {site}: {appliances}", summary, result.seeds)
    if len(result.training) > 1 and (summary := result.summary()):
        _print_summary("All sites, pooled", summary, result.seeds)
    print_findings(result.findings)


def _print_summary(title: str, summary: Mapping[str, Mapping[str, Any]], seeds: int) -> None:
    say("", title)
    rows = []
    for method, figures in summary.items():
        row = [_label(method, figures, seeds)]
        row += [_with_spread(figures[name], spec) for name, (_, spec) in _SCORES.items()]
        rows.append(row + [figure(figures[n]["mean"], spec) for n, (_, spec) in _COSTS.items()])
    print_table(["", *(heading for heading, _ in (_SCORES | _COSTS).values())], rows)


def _label(method: str, figures: Mapping[str, Any], seeds: int) -> str:
    if "trained_on_site" in figures:  # a model that came trained, and so has one run
        return method + " (trained here)" * figures["trained_on_site"]
    return method if figures["seeds"] == seeds else f"{method} ({figures['seeds']} of {seeds})"


def _with_spread(value: Mapping[str, float | None], spec: str) -> str:
    mean = figure(value["mean"], spec)
    return mean if value["spread"] is None else f"{mean} ±{value['spread']:{spec}}"
