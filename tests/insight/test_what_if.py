"""A battery and solar panels, against sums by hand, the optimum with hindsight, and physics."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wattsplit import Tariff, WattsplitError, bill, load_tariff, what_if
from wattsplit.insight import parse_tariff
from wattsplit.insight.billing.pricing import Pricing
from wattsplit.insight.upgrades.battery import Battery, Outlook, dispatch, with_battery

ROOT = Path(__file__).parents[2]
NIGHT = "[import]\nprice = 0.30\n[[import.periods]]\nhours = '00:00-06:00'\nprice = 0.10\n"
SOLAR = "[import]\nprice = 0.30\n[export]\nprice = 0.05\n"
EXAMPLES = ["flat", "day-night", "seasons", "business"]


@pytest.fixture
def june(steady):
    return steady("2024-06-01", "2024-07-01", "1h", other=1000)


def at_noon(table, watts):
    """Return watts from 10:00 to 14:00."""
    return pd.Series(watts * table.index.hour.isin(range(10, 14)), table.index, float)


@pytest.mark.parametrize(
    ("options", "kwh_a_day"),
    [
        ({"battery": 5}, 5),
        ({"battery": 5, "efficiency": 0.8}, 5),
        ({"battery": 40}, 18),  # all that the day uses
        ({"battery": 10, "battery_kw": 0.5}, 6 * 0.5 * 0.9),  # all that the night can put in
        ({"battery": 5, "efficiency": 0.3}, 0),  # the loss outweighs the cheap hours
    ],
)
def test_cheap_hours_by_hand(known, june, tariff, options, kwh_a_day):
    answer = what_if(known(june), tariff(NIGHT), **options)
    assert answer.bill_before == 30 * (0.6 + 5.4)
    expected = 30 * kwh_a_day * (0.30 - 0.10 / answer.efficiency)
    assert answer.saving == pytest.approx(expected, abs=0.006)
    assert answer.bill_before - answer.bill_after == pytest.approx(answer.saving)
    assert (answer.saving_per_year, answer.payback_years) == (None, None)


def test_own_solar_by_hand(known, june, tariff):
    split = known(june.assign(solar=at_noon(june, -4000)))
    expected = 30 * 5 * (0.30 - 0.05 / 0.9)
    assert what_if(split, tariff(SOLAR), battery=5).saving == round(expected, 2)
    for text in (SOLAR.replace("0.05", "0.29"), SOLAR + "[net_metering]\nrule = 'monthly'"):
        assert what_if(split, tariff(text), battery=5).charged_kwh == 0


def test_it_leaves_room_for_the_sun_and_saves_itself_for_the_peak(known, june, tariff):
    split = known(june.assign(solar=at_noon(june, -4000)))
    answer = what_if(split, tariff(NIGHT), battery=8, efficiency=1)
    assert answer.saving == pytest.approx(30 * (4 * 0.20 + 8 * 0.30))  # 06 to 10 h, and from 14 h
    peak = NIGHT + "[[import.periods]]\nhours = '18:00-21:00'\nprice = 0.60"
    answer = what_if(known(june), tariff(peak), battery=4, efficiency=1)
    assert answer.saving == pytest.approx(30 * (3 * 0.50 + 1 * 0.20))


def test_demand_peaks_by_hand(known, june, tariff):
    june.loc[june.index.hour.isin((17, 18)), "other"] = 9000
    text = "[import]\nprice = 0.2\n[[demand]]\nprice_per_kw = 10"
    answer = what_if(known(june), tariff(text), battery=6, efficiency=1)
    assert (answer.before["demand_charge"], answer.after["demand_charge"]) == (90, 60)
    assert answer.saving == 30


def test_market_prices_are_not_known_before_they_are_published(known, june, tariff):
    prices = pd.Series(0.2, june.index, name="EUR/kWh")
    prices["2024-06-10 09:00"] = 5.0
    prices["2024-06-09 12:00"] = 0.19  # too early to know of it
    text = "[import.series]\nfile = 'p.csv'"
    answer = what_if(known(june), tariff(text, p=prices.to_csv()), battery=2, efficiency=0.8)
    # Until the next day's prices are out it expects the spike again, and buys a kWh in vain.
    assert answer.saving == pytest.approx((5 - 0.2 / 0.8) + (0.2 - 0.2 / 0.8))


def random_site(known, seed, example, days=9, changed_from=None):
    """A site with both registers running, gaps, and a billing period's end."""
    rng = np.random.default_rng(seed)
    time = pd.date_range("2024-06-25", periods=days * 48, freq="30min", name="time")
    taken = rng.gamma(1, 900, len(time)).round()
    sent = (rng.uniform(0, 3000, len(time)) * time.hour.isin(range(9, 16))).round()
    if changed_from:
        taken[changed_from:], sent[changed_from:] = taken[changed_from:] * 3, 0
    meter = pd.DataFrame({"mains_import": taken, "mains_export": sent, "mains": taken - sent}, time)
    meter.iloc[100:110] = np.nan
    split = known(meter[["mains"]].rename(columns={"mains": "other"}), meter)
    return Pricing.of(split, load_tariff(ROOT / "examples" / "tariffs" / f"{example}.toml"))


@pytest.mark.parametrize("example", EXAMPLES)
@settings(max_examples=3)
@given(st.integers(0, 99), st.floats(1, 30), st.floats(0.5, 8), st.floats(0.6, 1))
def test_it_conserves_energy_and_never_beats_hindsight(known, example, seed, kwh, kw, efficiency):
    pytest.importorskip("scipy")
    best_saving = runpy.run_path(ROOT / "benchmarks" / "battery.py")["best_saving"]
    site, battery = random_site(known, seed, example, days=7), Battery(kwh, kw, efficiency)
    after, did = with_battery(site, battery)
    charged = did.from_grid + did.from_own
    level = np.cumsum(charged * efficiency - did.supplied)
    assert level.min() > -1e-9 and level.max() < kwh + 1e-9
    assert (charged + did.supplied <= kw * site.usage.seen / 3600 + 1e-9).all()
    assert min(after.usage.imported.min(), after.usage.exported.min(), np.min(did)) >= 0
    net, net_after = (own.usage.imported - own.usage.exported for own in (site, after))
    assert net_after == pytest.approx(net + charged - did.supplied)
    assert 0 < site.saved_by(after).sum() <= best_saving(site, battery) + 1e-6


@pytest.mark.parametrize("example", EXAMPLES)
def test_later_readings_change_nothing_that_it_did(known, example):
    row = 8 * 48 + 21
    same, other = (
        np.array(dispatch(Outlook(site), Battery(8, 3, 0.9), guard_peaks=True))
        for site in (random_site(known, 0, example, 12, later) for later in (None, row))
    )
    assert np.array_equal(same[:, : 2 * row], other[:, : 2 * row])
    assert not np.array_equal(same, other)


def test_a_year_a_payback_and_other_sizes(known, steady, tariff):
    split = known(steady("2023-01-01", "2024-01-01", "1h", "UTC", other=1000))
    answer = what_if(split, tariff(NIGHT, "UTC"), battery=10, efficiency=1, cost=3652.5)
    assert (answer.saving, answer.saving_per_year, answer.payback_years) == (730, 730.5, 5)
    assert answer.sizes["battery_kwh"].tolist() == [5, 10, 15, 20]
    assert answer.sizes["saving"].tolist() == [365, 730, 1095, 18 * 73]
    assert "pay back in 5.0 years" in answer.message
    json.dumps(answer.to_dict(), allow_nan=False)


def test_with_no_size_it_tries_some(known, june, tariff):
    answer = what_if(known(june), tariff(NIGHT))
    assert answer.bill_after == answer.bill_before
    assert answer.sizes["battery_kwh"].tolist() == [5, 10, 15, 20]
    assert json.loads(json.dumps(answer.to_dict()))["sizes"][0]["saving_per_year"] is None


PRODUCTION = {
    "watts": lambda sun: sun.rename("Power (W)"),
    "named": lambda sun: sun.rename("solar"),
    "negative": lambda sun: -sun.rename("solar (W)"),
    "kwh in utc": lambda sun: (sun / 1000).tz_convert("UTC").rename("Production (kWh)"),
    "wall clock": lambda sun: (sun / 1000).tz_localize(None).rename("PV (kW)"),
    "no nights": lambda sun: sun[sun.index.hour.isin(range(8, 17))].rename("Generation (W)"),
    "another year": lambda sun: sun.shift(-366, "D").rename("solar (W)"),
}


@pytest.mark.parametrize("layout", PRODUCTION)
def test_solar_is_billed_as_a_meter_with_it_would_be(known, june, tariff, tmp_path, layout):
    sun, mine = (
        at_noon(june, 3000) * (1 - june.index.day / 100),
        tariff(NIGHT + "[export]\nprice = 0.05"),
    )
    PRODUCTION[layout](sun).to_csv(path := tmp_path / "roof.csv")
    answer = what_if(known(june), mine, solar=2, production=path, production_kw=4)
    assert answer.bill_after == pytest.approx(
        bill(known(june.assign(solar=-sun / 2)), mine).total, abs=0.011
    )
    assert answer.generated_kwh == pytest.approx(sun.sum() / 2000)
    assert ("other_days_sun" in [note.name for note in answer.notes]) == (layout == "another year")


def test_solar_and_a_battery_together(known, june, tariff):
    answer = what_if(known(june), tariff(SOLAR), solar=4, battery=5, production=at_noon(june, 4000))
    savings = answer.sizes.set_index(["solar_kw", "battery_kwh"])["saving"]
    assert (savings[4, 0], savings[0, 5]) == (30 * (4 * 0.30 + 12 * 0.05), 0)
    assert answer.saving == round(savings[4, 0] + 30 * 5 * (0.30 - 0.05 / 0.9), 2)


def test_solar_at_a_place(known, steady, open_meteo):
    pvlib = pytest.importorskip("pvlib")

    def clear_sky(time):
        sun = pvlib.solarposition.ephemeris(time - pd.Timedelta(minutes=30), 53.8, -1.5)
        sky = pvlib.clearsky.simplified_solis(sun["apparent_elevation"]).set_axis(time)
        names = "shortwave_radiation", "direct_normal_irradiance", "diffuse_radiation"
        return dict(zip(names, (sky["ghi"], sky["dni"], sky["dhi"]), strict=True))

    open_meteo.hourly = clear_sky
    parts = steady("2024-06-10", "2024-06-13", "1h", None, other=0)
    parts.loc[parts.index.hour < 13, "other"] = 9000  # until solar noon, on summer time
    south, east, north = (
        what_if(known(parts), Tariff.flat(0.3), solar=4, place="Leeds", azimuth=azimuth)
        for azimuth in (None, 90, 0)
    )
    assert 6 < south.generated_kwh / 4 / 3 < 7.5  # kWh for each kW on a cloudless June day
    assert south.generated_kwh > east.generated_kwh > north.generated_kwh
    assert south.after["export_kwh"] / south.generated_kwh == pytest.approx(0.51, abs=0.02)
    assert east.after["export_kwh"] < 0.4 * east.generated_kwh
    notes = {note.name: note.message for note in south.notes}
    assert "Open-Meteo" in notes["solar_model"] and "unpaid_export" in notes
    with pytest.raises(WattsplitError, match="tz="):
        what_if(known(parts), Tariff.flat(0.3), solar=4, place="53.8,-1.5")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"battery": -1}, "`battery` is -1"),
        ({"battery": float("nan")}, "`battery` is nan"),
        ({"efficiency": 90}, "0.9 for 90%"),
        ({"solar": 4}, "either `place` or `production`"),
        ({"place": "Leeds"}, "Set `solar`"),
        ({"solar": 8, "production": lambda sun: sun}, "peaks at 3.00 kW"),
        ({"solar": 4, "production": lambda sun: sun + 500}, "none at night"),
        ({"solar": 3, "production": lambda sun: 300 - sun}, "production alone"),
        ({"solar": 4, "production": lambda sun: sun[:72]}, "nothing for 2024-06-11"),
    ],
)
def test_bad_input(known, june, options, said):
    if "production" in options:
        options = options | {"production": options["production"](at_noon(june, 3000))}
    with pytest.raises(WattsplitError, match=said):
        what_if(known(june), Tariff.flat(0.3), **options)


def test_it_rests_where_readings_are_a_day_apart(known, steady):
    split = known(
        pd.concat(
            [
                steady("2024-01-01", "2024-01-03", other=900),
                steady("2024-01-03", "2024-02-01", "24h", other=900),
            ]
        )
    )
    answer = what_if(
        split, parse_tariff(f"zone = 'UTC'\n{NIGHT}".encode()), battery=5, efficiency=1
    )
    assert answer.saving == 2 * 5 * 0.2
    assert "idle_in_gaps" in [note.name for note in answer.notes]
