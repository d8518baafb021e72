"""How often trained models' 90% ranges hold in the test periods of the six cases.

Usage: python benchmarks/ranges.py FOLDER, after benchmarks/yardstick.py has filled it. Its seeds
are pooled.
"""

import os
import runpy
import sys
from pathlib import Path

import numpy as np

import wattsplit
from wattsplit.evaluation.calibration import check_period, cut, periods

SCORER = runpy.run_path(str(Path(os.environ["WATTSPLIT_DATA"]) / "yardstick.py"))


def checks(site, result, parts, days):
    """Yield for each appliance and period whether its range held, its width and the true kWh."""
    for name in parts:
        own = result.parts[name]
        for period in periods(result, name, site.column(name), cut(site, days)):
            if period.days > 0.6 * days:
                yield *check_period(period, own.spreads, own.sign), abs(period.true_kwh)


if __name__ == "__main__":
    print("| Case | A day: held | Width | A month: held | Width |\n|---|---|---|---|---|")
    for name, case in SCORER["CASES"].items():
        site = wattsplit.read(SCORER["divide"](case)[1])
        models = sorted((Path(sys.argv[1]) / name).glob("*.wattsplit"))
        results = [wattsplit.split(site, model, mains_only=True) for model in models]
        parts, cells = case.on_w or site.appliances, []
        for days in (1, 30):
            rows = np.array([row for own in results for row in checks(site, own, parts, days)])
            held, width, true = rows.reshape(-1, 3).T
            ran = true > 0.02
            shown = len(rows) and (f"{held.mean():.0%}", f"{np.median(width[ran] / true[ran]):.2f}")
            cells += shown or ("", "")
        print(f"| `{name}` | {' | '.join(cells)} |")
