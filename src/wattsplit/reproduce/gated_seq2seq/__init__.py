"""The industrial paper's tables and figures, on public sites and a simulated petrol station."""

from pathlib import Path
from typing import Any

import pandas as pd

from wattsplit.experiments.sites import find_site
from wattsplit.formats import read
from wattsplit.methods import DEFAULT
from wattsplit.methods.gated_seq2seq import PAPER
from wattsplit.methods.gated_seq2seq.rivals import RIVALS
from wattsplit.readings import from_table
from wattsplit.reproduce.gated_seq2seq import figures
from wattsplit.reproduce.gated_seq2seq.protocol import BY_TIME, PARTS, RANDOM, Division, usable_days
from wattsplit.reproduce.gated_seq2seq.runs import (
    Prediction,
    run_gated,
    run_method,
    run_rival,
    true_states,
)
from wattsplit.reproduce.workspace import Workspace
from wattsplit.simulate import station

STATION = "simulated_station"
MOST_DAYS = {"opsd_industrial_3": 730, "combed_academic": 730, "uci_home": 365, "honda_campus": 365}
MAIN_SITES = (STATION, "opsd_industrial_3", "combed_academic", "honda_campus")
ELECTRICAL_SITES = (STATION, "uci_home", "combed_academic")
DRAWN_SITES = (STATION, "opsd_industrial_3")
OTHER_METHODS = (DEFAULT, "weekly-profile", "always-off")
OUTPUTS = {"joint": "gated, joint code", "per_load": "gated, per load"}
NETWORKS: dict[str, dict[str, str]] = {
    "plain seq2seq": {"fusion": "none"},
    "soft attention": {"fusion": "soft"},
    "hard attention": {"fusion": "hard"},
    "gate, one vector a day": {"encoding": "day"},
    "gate": {},
}
OPTIMISERS = ("sgd", "adam", "rmsprop")
RATES = (0.1, 0.01, 0.001, 0.0001)
REPORTED = {"site": "the paper's station", "split": RANDOM, "method": "as the paper reports"}
REPORTED_SCORES = {"accuracy": 0.905, "mae_w": 16.15}
_QUICK_DAYS = 10

Row = dict[str, Any]


def run(data: Path, workspace: Workspace) -> None:
    """Write every table and figure. A real site that `data` lacks is left out, with a note."""
    cases = _open_cases(data, workspace)
    workspace.note(
        f"{STATION} is simulated. The paper's station is not public, so no score here reproduces "
        "its 90.5%. The paper gives no unit for its MAE."
    )
    for name in filter(cases.__contains__, DRAWN_SITES):
        _draw(workspace, cases[name])
    _compare(workspace, cases[STATION])
    _sweep(workspace, cases[STATION])
    _electrical(workspace, [cases[name] for name in ELECTRICAL_SITES if name in cases])
    _main_table(workspace, [cases[name] for name in MAIN_SITES if name in cases])


def _open_cases(data: Path, workspace: Workspace) -> dict[str, Division]:
    simulated = from_table(station.simulate_station())
    modes = {name: len(load.watts) for name, load in station.LOADS.items()}
    site = usable_days(simulated, STATION, _QUICK_DAYS if workspace.quick else len(simulated.table))
    cases = {STATION: Division(site, states=modes)}
    for name, most in MOST_DAYS.items():
        if path := find_site(data, name):
            site = usable_days(read(path), name, _QUICK_DAYS if workspace.quick else most)
            cases[name] = Division(site)
        else:
            workspace.note(f"{data} holds no {name}.parquet, so that site is left out.")
    return cases


def _main_table(workspace: Workspace, cases: list[Division]) -> None:
    """Both kinds of output beside the other methods, on random days and by time."""
    rows: list[Row] = [REPORTED | REPORTED_SCORES]
    codes, loads = [], []
    for drawn in cases:
        for case in (drawn, Division(drawn.site, BY_TIME, states=drawn.states)):
            where = {"site": case.site.name, "split": case.split}
            runs = {name: run_gated(workspace, case, output=key) for key, name in OUTPUTS.items()}
            runs |= {name: run_method(workspace, case, name) for name in OTHER_METHODS}
            runs["true states"] = true_states(case)
            for name, result in runs.items():
                rows.append(where | {"method": name} | result.scores())
                loads.append(result.per_load().assign(**where, method=name))
            codes.append(where | _describe_code(case))
    columns = list(rows[-1])
    workspace.table("main", pd.DataFrame(rows, columns=columns), show=True)
    workspace.table("codes", pd.DataFrame(codes), show=True)
    per_load = pd.concat(loads)
    workspace.table("per-load", per_load[list(dict.fromkeys([*REPORTED, *per_load.columns]))])


def _describe_code(case: Division) -> Row:
    codebook = case.coding.codebook
    return {
        "loads": len(case.names),
        "codes": len(codebook),
        "validation_coverage": case.coding.coverage,
        "test_coverage": codebook.coverage(case.true_states[case.scored("test")]),
        "default": case.coding.default_output,
    }


def _draw(workspace: Workspace, case: Division) -> None:
    """The figures about one site, with the kind of output that `train` would choose there."""
    result = run_gated(workspace, case, output=case.coding.default_output)
    parts = pd.DataFrame([{"part": part} | result.scores(part) for part in PARTS])
    shares = figures.energy_and_cost(result)
    states = pd.concat(
        pd.DataFrame(load.centres)
        .rename(columns={0: "watts", 1: "var"})
        .reset_index(names="state")
        .assign(load=load.name)
        for load in case.coding.loads
    )
    name = case.site.name
    workspace.table(f"{name}-states", states[["load", *states.columns.drop("load")]])
    workspace.table(f"{name}-parts", parts)
    workspace.table(f"{name}-shares", shares)
    for title, figure in {
        "04-sub-meters": figures.submeters_and_meter(case),
        "05-states": figures.states(case),
        "06-coded-power": figures.coded_power(case),
        "07-predicted-states": figures.predicted_states(result),
        "09-losses": figures.parts_and_losses(result, parts),
        "11-total": figures.total(result),
        "12-shares": figures.shares(case, shares),
    }.items():
        workspace.figure(f"figure-{title}-{name}", figure)


def _compare(workspace: Workspace, case: Division) -> None:
    runs = {name: run_rival(workspace, case, name) for name in RIVALS}
    for name, changes in NETWORKS.items():
        runs[name] = run_gated(workspace, case, output="per_load", **changes)
    table = _table_of(runs, "method")
    workspace.table("methods", table, show=True)
    title = f"The methods on the test days of {case.site.name}"
    workspace.figure("figure-08-methods", figures.scores(title, [table]))


def _sweep(workspace: Workspace, case: Division) -> None:
    def tried(**changes: Any) -> Prediction:
        return run_gated(workspace, case, output="per_load", **changes)

    optimisers = _table_of({name: tried(optimiser=name) for name in OPTIMISERS}, "optimiser")
    rates = _table_of({f"{rate:g}": tried(rate=rate) for rate in RATES}, "rate")
    workspace.table("optimisers", optimisers, show=True)
    workspace.table("rates", rates, show=True)
    title = f"Optimisers at rate {PAPER.rate}, and rates of SGD: test days of {case.site.name}"
    workspace.figure("figure-10-sweeps", figures.scores(title, [optimisers, rates]))


def _table_of(runs: dict[str, Prediction], column: str) -> pd.DataFrame:
    """Scores on the test days, and the one on the validation days by which to choose."""
    return pd.DataFrame(
        {column: name} | result.scores() | {"validation_mae_w": result.scores(PARTS[1])["mae_w"]}
        for name, result in runs.items()
    )


def _electrical(workspace: Workspace, cases: list[Division]) -> None:
    """The gate with the meter's electrical quantities, and with the time alone."""
    rows = []
    for drawn in cases:
        for seed in range(1 if workspace.quick else 3):
            case = Division(drawn.site, RANDOM, seed, drawn.states)
            for inputs, electrical in (("electrical and time", True), ("time", False)):
                result = run_gated(workspace, case, output="per_load", electrical=electrical)
                where = {"site": case.site.name, "inputs": inputs, "seed": seed}
                rows.append(where | result.scores())
    table = pd.DataFrame(rows)
    workspace.table("electrical-runs", table)
    groups = table.groupby(["site", "inputs"], sort=False)
    summary = groups[["accuracy", "f1", "mae_w", "power_accuracy"]].agg(["mean", "std"])
    summary.columns = pd.Index(["_".join(column) for column in summary.columns])
    workspace.table("electrical", summary.reset_index(), show=True)
