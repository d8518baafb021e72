"""The tables of docs/accuracy.md for the built-in model.

Usage: python recipes/tables.py FOLDER [fine | hourly], after recipes/home.py has filled it.
"""

import sys
from dataclasses import replace
from pathlib import Path

import home
from fine import tables as fine
from fine.build import left_out_cases, models
from fine.sites import NEVER
from hourly import tables as hourly
from hourly.build import trained
from hourly.years import FOLDS
from second_look import tables as second_look

from wattsplit.model import load_model


def main(folder: str, only: str = "") -> None:
    runner, model = home.runner_in(Path(folder)), load_model(Path(folder, "home.wattsplit"))
    if only != "fine":
        members = [trained(runner, home.HOURLY, fold) for fold in range(FOLDS)]
        hourly.print_tables(members, home.HOURLY, model)
    if only != "hourly":
        by_fold = models(runner, home.FINE)
        model = replace(model, other_judges=by_fold[NEVER].judges)
        fine.left_out(home.FINE, [*left_out_cases(home.FINE, by_fold)], model)
        second_look.print_tables(home.FINE, by_fold, model)
        fine.test_homes(Path(folder), model)


if __name__ == "__main__":
    main(*sys.argv[1:])
