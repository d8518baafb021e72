"""`wattsplit train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wattsplit.cli.commands.evaluate import print_scores
from wattsplit.cli.console import print_findings, progress_bar, say
from wattsplit.cli.options import EpochsOption, SitesArgument, names
from wattsplit.cli.reading import with_read_options
from wattsplit.errors import WattsplitError
from wattsplit.files import check_output
from wattsplit.methods import DEFAULT, get_method

# `train -o *.csv`, with the model's name forgotten, must not cost the first file.
_DATA_FILES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xls", ".xml", ".gz", ".h5", ".dat")
OutputOption = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="The model file to write.")
]
SeedOption = Annotated[
    int, typer.Option(metavar="N", help="The same seed gives the same model on a CPU.")
]


def check_model_output(output: Path, inputs: list[Path]) -> None:
    """Refuse a name for a model that would cost the user a file."""
    if check_output(output, inputs).exists() and output.suffix.lower() in _DATA_FILES:
        raise WattsplitError(f"{output} looks like readings, not a model. Give -o another name.")


@with_read_options
def train(
    sites: SitesArgument,
    output: OutputOption,
    appliances: Annotated[
        str | None, typer.Option(metavar="A,B", help="Learn only these. The default is all.")
    ] = None,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="unet, cnn-bilstm, gated-seq2seq, or an installed package's."
        ),
    ] = DEFAULT,
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="MODEL",
            help="Fine-tune this model file, or `builtin`. `nothing` uses no earlier weights.",
        ),
    ] = None,
    seed: SeedOption = 0,
    epochs: EpochsOption = None,
    states: Annotated[
        list[str] | None,
        typer.Option(metavar="LOAD=N", help="For gated-seq2seq: a load's number of states."),
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Train a model on sub-metered sites and smart plugs' logs."""
    check_model_output(output, sites)
    if not get_method(method).saves:
        raise WattsplitError(f"{method} is a baseline, with no model file. Use it in a benchmark.")
    settings: dict[str, Any] = {} if epochs is None else {"epochs": epochs}
    if states:
        pairs = [pair.rpartition("=") for pair in names(states)]
        if not all(load and count.isdigit() for load, _, count in pairs):
            raise WattsplitError(
                "--states needs a load and a number. Write it like --states pump=3."
            )
        settings["states"] = {load.strip(): int(count) for load, _, count in pairs}

    from wattsplit import api
    from wattsplit.formats import read_site
    from wattsplit.model import load_model

    base = None if start in (None, "nothing") else load_model(None if start == "builtin" else start)
    check_output(output, base.sources if base else ())
    readings = [site for path in sites for site in read_site(path, **reading)]
    check_output(output, [path for site in readings for path in site.sources])
    with progress_bar("Training") as progress:
        model = api.train(
            readings,
            names([appliances or ""]),
            method=method,
            start_from=base or start,
            seed=seed,
            progress=progress,
            **settings,
        )
    model.save(output)
    say(f"Wrote {output}")
    print_findings(model.card.findings)
    say("", "Scores on the held-out eighth of the readings:")
    print_scores(model.card.validation, {})
