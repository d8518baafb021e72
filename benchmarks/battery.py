"""The battery's rule against the most that hindsight could save, on real sites.

    WATTSPLIT_DATA=... python benchmarks/battery.py

The optimum is a linear programme over the same battery, which knows every reading beforehand.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog

import wattsplit
from wattsplit.insight.billing.demand import windows
from wattsplit.insight.billing.pricing import Pricing
from wattsplit.insight.upgrades.battery import Battery, with_battery

EXAMPLES = Path(__file__).parents[1] / "examples" / "tariffs"
SITES = ("opsd_home_4", "citylearn_1", "ampds_hourly", "nrel_rsf_office")
TARIFFS = ("flat", "day-night", "seasons", "business")
DAYS = 61


def best_saving(site: Pricing, battery: Battery) -> float:
    """Return the most that a battery could save, under a tariff without tiers or net metering.

    The unknowns are each slot's kWh bought, stored, supplied and held, and then each peak.
    """
    usage, size, peaks = site.usage, len(site.usage.seen), site.peaks
    one, most = sparse.identity(size), battery.kw * usage.seen / 3600
    none, no_peaks = 0 * one, sparse.csr_matrix((size, len(peaks)))
    gain, change = battery.efficiency * one, one - sparse.eye(size, k=-1)
    balance = sparse.hstack([gain, gain, -one, -change, no_peaks])
    rows, limits = [sparse.hstack([one, one, one, none, no_peaks])], [most]
    for number, peak in enumerate(peaks):
        own = site.calendar.holds(peak.demand) & (site.periods.of_slot == peak.period)
        window = np.unique(windows(site.calendar, peak.demand)[own], return_inverse=True)[1]
        kw = np.full(len(window), 60 / peak.demand.minutes)
        mean = sparse.csr_matrix((kw, (window, np.flatnonzero(own))), (window.max() + 1, size))
        billed = np.tile(np.arange(len(peaks)) == number, (mean.shape[0], 1))
        rows.append(sparse.hstack([mean, 0 * mean, -mean, 0 * mean, -1.0 * billed]))
        limits.append(-mean @ usage.imported)
    buying, per_kw = site.import_price, [peak.charge / peak.kw for peak in peaks]
    costs = np.r_[buying, site.export_price, -buying, np.zeros(size), per_kw]
    highest = np.r_[
        most, usage.exported, usage.imported, [battery.kwh] * size, [np.inf] * len(peaks)
    ]
    bounds = np.c_[np.zeros(len(costs)), highest]
    best = linprog(
        costs, sparse.vstack(rows), np.concatenate(limits), balance, np.zeros(size), bounds
    )
    return sum(peak.charge for peak in peaks) - best.fun


def main() -> None:
    print("site", *TARIFFS, sep=" | ")
    for name in SITES:
        path = Path(os.environ["WATTSPLIT_DATA"]) / "sites" / f"{name}.parquet"
        mains = pd.read_parquet(path).set_index("time")["mains"].dropna()
        mains = mains[mains.index.year == mains.index[len(mains) // 2].year].tz_localize(None)
        start = mains.index[mains.index.month >= 4][0].normalize()
        mains = mains[(mains.index >= start) & (mains.index < start + pd.Timedelta(days=DAYS))]
        split, shares = wattsplit.split(mains, mains_only=True), []
        kwh = split.readings.import_kwh / DAYS / 2
        battery = Battery(kwh, kwh / 2, 0.9)
        for tariff in TARIFFS:
            site = Pricing.of(split, wattsplit.load_tariff(EXAMPLES / f"{tariff}.toml"))
            saved = site.saved_by(with_battery(site, battery)[0]).sum()
            best = best_saving(site, battery)
            shares.append(f"{saved / best:.0%}" if best > 0.01 else "-")
        print(name, *shares, sep=" | ")


if __name__ == "__main__":
    main()
