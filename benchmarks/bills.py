"""Bills against those of NREL's System Advisor Model, for a real solar home's hourly year.

pip install nrel-pysam
WATTSPLIT_DATA=... python benchmarks/bills.py
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from PySAM import Utilityrate5

import wattsplit
from wattsplit.insight import parse_tariff

ONE_PERIOD = [[1] * 24] * 12
TARIFF = """zone = "UTC"
import.tiers = [{up_to_kwh = 100, price = 0.1}, {price = 0.3}]
export.price = 0.03
"""
SAM = {
    "analysis_period": 1,
    "inflation_rate": 0,
    "system_use_lifetime_output": 0,
    "degradation": [0],
    "ur_ec_tou_mat": [[1, 1, 100, 0, 0.1, 0.03], [1, 2, 1e38, 0, 0.3, 0.03]],
    "ur_ec_sched_weekday": ONE_PERIOD,
    "ur_ec_sched_weekend": ONE_PERIOD,
    "ur_nm_yearend_sell_rate": 0.03,
    "ur_nm_credit_month": 11,
}
ROLLOVER = "net_metering = {rule = 'rollover', true_up = 'dec'}\n"
DEMAND = "[[demand]]\ntiers = [{up_to_kw = 3, price_per_kw = 2}, {price_per_kw = 9}]\n"
SAM_DEMAND = {
    "ur_metering_option": 2,
    "ur_dc_enable": 1,
    "ur_dc_sched_weekday": ONE_PERIOD,
    "ur_dc_sched_weekend": ONE_PERIOD,
    "ur_dc_tou_mat": [[1, 1, 1e38, 0]],
    "ur_dc_flat_mat": [[month, *tier] for month in range(12) for tier in ([1, 3, 2], [2, 1e38, 9])],
}
SAM_RATCHET = {
    "ur_enable_billing_demand": 1,
    "ur_billing_demand_minimum": 4,
    "ur_billing_demand_lookback_period": 11,
    "ur_billing_demand_lookback_percentages": [[90, 1]] * 12,
    "ur_dc_billing_demand_periods": [[1, 1]],
    "ur_yearzero_usage_peaks": [0] * 12,
}
CASES = {
    "monthly netting": ("net_metering.rule = 'monthly'", {"ur_metering_option": 1}),
    "rollover": (ROLLOVER, {"ur_metering_option": 0}),
    "minimum bill": (
        ROLLOVER + "minimum.per_month = 12\nstanding.per_month = 3",
        {"ur_metering_option": 0, "ur_monthly_min_charge": 12, "ur_monthly_fixed_charge": 3},
    ),
    "tiered demand": (DEMAND, SAM_DEMAND),
    "ratchet": (DEMAND + "ratchet = 0.9\nmin_kw = 4", SAM_DEMAND | SAM_RATCHET),
}


def sam_bill(watts: np.ndarray, settings: dict) -> float:
    model = Utilityrate5.new()
    flows = {"load": list(watts.clip(min=0) / 1000), "gen": list(-watts.clip(max=0) / 1000)}
    for name, value in (SAM | flows | settings).items():
        model.value(name, value)
    model.execute()
    return model.Outputs.utility_bill_w_sys_year1


def main() -> None:
    path = Path(os.environ["WATTSPLIT_DATA"]) / "sites" / "citylearn_1.parquet"
    home = np.roll(np.resize(pd.read_parquet(path)["mains"].fillna(0), 8760), -24 * 150)
    time = pd.date_range("2023-01-01", periods=8760, freq="h", tz="UTC")
    for site, watts in (("as it is", home), ("450 W less, a net exporter", home - 450)):
        split = wattsplit.split(pd.Series(watts, time), mains_only=True)
        for name, (text, settings) in CASES.items():
            ours = wattsplit.bill(split, parse_tariff((TARIFF + text).encode())).total
            print(f"{site}, {name}: {ours:.2f} against {sam_bill(watts, settings):.2f}")


if __name__ == "__main__":
    main()
