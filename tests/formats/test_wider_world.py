"""Kinds of layout from utilities and inverters around the world, with made-up values."""

import numpy as np
import pandas as pd
import pytest

from wattsplit import read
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
        {"Grid Import (kWh)": TAKEN, "Grid Export (kWh)": GIVEN, "CT 1 Positive (kWh)": GIVEN * 2},
        {
            "External energy supply [kW]": TAKEN,
            "Feed-in [kW]": GIVEN,
            "Limiting of feed-in [kW]": 5,
        },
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


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_a_date_that_stands_above_its_days_times(load, order):
    text = "Récapitulatif\n\nDate et heure;Puissance atteinte (W);Nature\n"
    for day, kwh in [*pd.Series(USE, TIME).groupby(TIME.normalize())][::order]:
        ends = kwh.shift(1, "h")[::order]
        lines = [f"{end:%H:%M:%S};{1000 * value:.0f};Réelle\n" for end, value in ends.items()]
        text += f"{day:%d/%m/%Y};;\n{''.join(lines)}\n"
    pd.testing.assert_series_equal(
        load(text).table["mains"], pd.Series(1000 * USE, TIME), check_names=False, check_freq=False
    )


def test_one_days_times_take_their_date_from_the_files_name(tmp_path):
    for day, kwh in pd.Series(USE, TIME).groupby(TIME.normalize()):
        lines = [f'"=""{end:%H:%M}""";{value}\n' for end, value in kwh.shift(1, "h").items()]
        (tmp_path / f"Balance_{day:%Y_%m_%d}.csv").write_text(f" ;Usage [kW]\n{''.join(lines)}")
    readings = read(tmp_path)
    assert readings.table.index.equals(TIME)
    assert totals(readings) == (USE.sum(), 0)


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("Date,kWh", "{t:%Y-%m-%d %H}:59,{u}"),
        ("Date,Time,kWh", "{t:%Y-%m-%d},{t:%H}:59:59,{u}"),
        ("Start,End,kWh", "{t:%Y-%m-%d %H:%M}:01,{t:%Y-%m-%d %H}:59:59,{u}"),
        (
            "HDR,ICPCONS,1.1,A,B,CUST,09/09/2025,,72,13/06/2024,15/06/2024",
            "DET,,82521TRC4E,000,,2091,X,UN,24,{t:%d/%m/%Y %H:%M}:01,{t:%d/%m/%Y %H}:59:59,RD,{u}",
        ),
    ],
)
def test_stamps_just_inside_their_intervals(load, header, template):
    readings = load(f"{header}\n{rows(template)}", unit="kWh")
    assert readings.table.index.equals(TIME)
    assert totals(readings) == (USE.sum(), 0)


NIGHT = TIME.hour < 4


@pytest.mark.parametrize(
    "content",
    [
        {"Import (kWh)": TAKEN, "Export, gross (kWh)": GIVEN + 0.1, "Export, billed (kWh)": GIVEN},
        {"Old use (kWh)": TAKEN * NIGHT, "New use (kWh)": TAKEN * ~NIGHT, "Export (kWh)": GIVEN},
        "Date,Type,kWh\n"
        + "".join(
            f"{t},Consumption,{i * n}\n{t},Consumption,{i * (1 - n)}\n{t},Feed In,{e}\n"
            for t, i, e, n in zip(TIME, TAKEN, GIVEN, NIGHT.astype(int), strict=True)
        ),
    ],
    ids=["two exports", "two imports", "two rows of one name"],
)
def test_no_answer_about_one_flow_loses_the_other(load, content):
    with pytest.raises(UnclearError) as caught:
        load(content)
    answers = [load(content, **{caught.value.option: choice}) for choice in caught.value.choices]
    assert all(answer.import_kwh and answer.export_kwh for answer in answers)
    assert (TAKEN.sum(), GIVEN.sum()) in map(totals, answers)


def test_power_that_is_sampled_under_a_header_of_energy_is_asked_about(load):
    moments = pd.date_range(TIME[0], periods=72 * 12, freq="301s", name="Uhrzeit")
    kw = {"Netzbezug": TAKEN, "Netzeinspeisung": GIVEN, "Stromerzeugung": SUN}
    table = pd.DataFrame({f"{name} [kWh]": 2 * own.repeat(12) for name, own in kw.items()}, moments)
    with pytest.raises(UnclearError, match="odd stamps") as caught:
        load(table.to_csv())
    readings = load(table.to_csv(), unit=caught.value.choices[0])
    assert readings.import_kwh == pytest.approx(2 * TAKEN.sum(), rel=0.01)
    assert readings.table["Stromerzeugung"].min() == pytest.approx(-2000 * SUN.max())
    assert load((table / 12).to_csv()).import_kwh == pytest.approx(2 * TAKEN.sum(), rel=0.01)


def test_directions_in_code_are_never_added_unasked(load):
    table = {"kWh": TAKEN + GIVEN, "Direction": np.where(GIVEN > 0, "R", "D")}
    with pytest.raises(UnclearError, match="meter="):
        load(table)
    assert load(table, meter="D").import_kwh == pytest.approx(TAKEN.sum())
