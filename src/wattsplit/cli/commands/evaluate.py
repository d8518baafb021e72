"""`wattsplit evaluate`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from wattsplit.cli.commands.split import ReportOption, check_report_output
from wattsplit.cli.console import figure, print_findings, print_json, print_table, say
from wattsplit.cli.options import JsonOption, ModelOption, SitesArgument
from wattsplit.cli.reading import with_read_options

if TYPE_CHECKING:
    from wattsplit.model import Scores


@with_read_options
def evaluate(
    sites: SitesArgument,
    model: ModelOption = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a model against sub-meters, beside "always off".

    --report draws the estimates and the sub-meters over time.
    """
    from wattsplit import api
    from wattsplit.evaluation import overall
    from wattsplit.formats import read_site
    from wattsplit.model import load_model

    chosen = load_model(model)
    if report:
        check_report_output(report, [*sites, *chosen.sources])
    metered = [site for path in sites for site in read_site(path, **reading)]
    result = api.evaluate(metered, chosen)
    if report:
        from wattsplit.report.scores import scores_page
        from wattsplit.report.shell import write_page

        sources = [path for site in metered for path in site.sources]
        write_page(scores_page(result, metered, chosen), report, sources)
    if as_json:
        print_json(result.to_dict())
        return
    print_scores(result.scores, result.always_off)
    accuracy = figure(overall(result.tallies.values())["accuracy"], ".3f")
    say(f'Accuracy {accuracy}. "Always off" has accuracy 0.5, F1 0 and energy error 100%.')
    print_findings(result.findings)
    if report:
        say(f"Wrote {report}")


def print_scores(scores: "Mapping[str, Scores]", always_off: "Mapping[str, Scores]") -> None:
    """Print a row for each appliance, with the errors of "always off" where they are given."""
    header = ["", "on\nabove W", "\nprecision", "\nrecall", "\nF1", "MAE\nW", "RMSE\nW"]
    header += ["energy\nerror", *(["always off\nMAE / RMSE"] if always_off else [])]
    rows = []
    for name, own in scores.items():
        row = [name, f"{own.on_w:,.0f}"]
        row += [figure(value, ".2f") for value in (own.precision, own.recall, own.f1)]
        row += [f"{own.mae_w:,.1f}", f"{own.rmse_w:,.0f}", figure(own.energy_error, ".0%")]
        if off := always_off.get(name):
            row.append(f"{off.mae_w:,.1f} / {off.rmse_w:,.0f}")
        rows.append(row)
    print_table(header, rows)
