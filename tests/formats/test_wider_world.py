"""Kinds of layout from utilities and inverters around the world, with made-up values."""

import numpy as np
import pandas as pd
import pytest

from wattsplit.formats import UnclearError

TIME = pd.date_range("2024-06-13", periods=72, freq="h", name="Date")
USE = np.random.default_rng(0).integers(400, 1500, 72) / 1000
SUN = (3 * np.sin((TIME.hour.to_numpy() - 6) * np.pi / 12).clip(min=0)).round(3)
TAKEN, GIVEN = (USE - SUN).clip(min=0), (SUN - USE).clip(min=0)


def rows(template):
    values = zip(TIME, USE, TAKEN, GIVEN, strict=True)
    return "".join(template.format(t=t, u=u, i=i, e=e) + "\n" for t, u, i, e in values)


def totals(readings):
    return pytest.approx((readings.import_kwh, readings.export_kwh or 0), abs=0.01)


@pytest.mark.parametrize(
    "columns",
    [
        {"consumo_kWh": TAKEN, "energiaVertida_kWh": GIVEN, "energiaGenerada_kWh": SUN},
        {"AE_kWh": TAKEN, "AS_kWh": GIVEN, "AE_AUTOCONS_kWh": SUN - GIVEN},
        {"正向有功电量(kWh)": TAKEN, "反向有功电量(kWh)": GIVEN},
        {"Çekiş (kWh)": TAKEN, "Veriş (kWh)": GIVEN},
        {"Energy drawn (kWh)": TAKEN, "Energy fed (kWh)": GIVEN},
        {"Grid (kW)": SUN - USE, "Purchasing (kW)": -TAKEN, "Feed-in (kW)": GIVEN},
        {"Grid (kW)": SUN - USE, "PV (kW)": SUN},
        {"Grid (kW)": USE - SUN, "PV (kW)": SUN},
        {"Grid (kW)": USE - SUN, "PV (kW)": -SUN},
        {"Import (kWh)": TAKEN, "Export (kWh)": GIVEN, "Grid to battery (kWh)": TAKEN / 3},
        {"Grid (kW)": USE - SUN, "Grid to battery (kW)": TAKEN / 3},
        {
            "Grid to consumers (kWh)": TAKEN * 0.7,
            "Grid to battery (kWh)": TAKEN * 0.3,
            "PV to consumers (kWh)": SUN - GIVEN,
            "PV to grid (kWh)": GIVEN * 0.8,
            "Battery to grid (kWh)": GIVEN * 0.2,
        },
    ],
    ids=" ".join,
)
def test_import_and_export_are_told_apart(load, columns):
    assert totals(load(columns)) == (TAKEN.sum(), GIVEN.sum())


def test_a_net_register_that_gets_nowhere_is_still_a_counter(load):
    net = USE - SUN - (USE - SUN).mean()
    expected = (net[1:].clip(min=0).sum(), -net[1:].clip(max=0).sum())
    assert totals(load({"Net (kWh)": 8000 + net.cumsum()})) == expected
    used, made = (net + SUN + 1).cumsum(), (SUN + 1).cumsum()
    from_zero = {"Usage [kWh]": used, "Generation [kWh]": made, "Grid [kWh]": used - made}
    assert totals(load(from_zero)) == expected


def test_a_steady_load_is_no_net_register(load):
    assert totals(load({"Net (kWh)": 800 + USE})) == ((800 + USE).sum(), 0)


@pytest.mark.parametrize(
    "columns",
    [
        {"Energy (0.1 kWh)": USE * 10},
        {"Power (x10 W)": USE * 100},
        {"実績(万kW)": USE / 1e4},
        {"Supply (10 kW)": USE},
        {"Average (kW)": USE, "Peak (kW)": USE * 2},
        {"Usage (kWh)": USE, "Neighbours' usage (kWh)": USE + 1},
        {"Off-peak (kWh)": USE * (TIME.hour > 5), "Super off-peak (kWh)": USE * (TIME.hour <= 5)},
        {"Actual (kWh)": USE * (TIME.hour > 5), "Estimated (kWh)": USE * (TIME.hour <= 5)},
        {"Usage (kWh)": USE * (TIME.hour > 0), "Estimated (kWh)": USE * (TIME.hour == 0)},
        {"Usage (kWh)": USE, "Estimated (kWh)": USE / 2},
    ],
    ids=" ".join,
)
def test_the_use_is_counted_once_and_in_full(load, columns):
    assert totals(load(columns)) == (USE.sum(), 0)


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("", "DET,,000,2123,X,24,{t},{u}"),
        ("Date,Interval,Value", "{t},60,{u}"),
        ("Date,DeviceNumber,Value", "{t},55,{u}"),
        ("Date,Value", "{t:%I:%M%p} {t.day}th June 2024,{u}"),
        ("Date,Value", "{t:%d}JUN2024:{t:%H:%M:%S},{u}"),
        ("Dato,Klokkeslæt,Forbrug", "{t:%d.%m.%Y},{t:%H.%M},{u}"),
        ("일시,사용량", "{t:%Y-%m-%d} {t:%p} {t:%I:%M:%S},{u}"),
    ],
)
def test_codes_and_rare_stamps(load, header, template):
    body = rows(template).replace(" AM ", " 오전 ").replace(" PM ", " 오후 ")
    readings = load(f"{header}\n{body}", unit="kWh")
    assert readings.table.index.equals(TIME)
    assert totals(readings) == (USE.sum(), 0)


def test_what_the_meter_counted_is_preferred_to_its_netted_copy(load):
    counted = rows("{t};{i};pobór\n{t};{e};oddanie")
    netted = rows("{t};0.01;pobrana po zbilansowaniu\n{t};0.02;oddana po zbilansowaniu")
    readings = load(f"Data;Wartość kWh;Rodzaj\n{counted}{netted}")
    assert totals(readings) == (TAKEN.sum(), GIVEN.sum())


def test_directions_in_code_are_never_added_unasked(load):
    table = {"kWh": TAKEN + GIVEN, "Direction": np.where(GIVEN > 0, "R", "D")}
    with pytest.raises(UnclearError, match="meter="):
        load(table)
    assert load(table, meter="D").import_kwh == pytest.approx(TAKEN.sum())
