"""Layouts after utilities' and devices' downloads, with made-up values."""

import io

import numpy as np
import pandas as pd
import pytest

from wattsplit.formats import UnclearError

RNG = np.random.default_rng(0)
TIME = pd.date_range("2024-06-13", periods=6 * 48, freq="30min", name="Time")
END, ROW, HOUR = TIME.shift(), np.arange(len(TIME)), (TIME.hour + TIME.minute / 60).to_numpy()
USE = (0.1 + RNG.gamma(0.6, 0.3, len(TIME))).round(3)
SUN = (np.sin((HOUR - 6) * np.pi / 12).clip(min=0) * RNG.uniform(0.6, 1.6, 6).repeat(48)).round(3)
WIND, HEATER = RNG.gamma(2, 0.1, len(TIME)).round(3), 1.5 * (HOUR // 2 == 1)
TAKEN, GIVEN, NONE = (USE - SUN).clip(min=0), (SUN - USE).clip(min=0), 0 * USE
NIGHT, MIDDAY = HOUR < 7, (HOUR >= 10) & (HOUR < 15)
HOME, SOLAR = (USE, NONE), (TAKEN, GIVEN)


def dial(kwh):
    return 5000 + np.append(0, kwh[:-1].cumsum())


def today(kwh):
    return kwh.reshape(-1, 48).cumsum(axis=1).ravel()


def stacked(*tables):
    return pd.concat(map(pd.DataFrame, tables)).to_csv(index=False, float_format="%.4f")


def by_day(**series):
    """A row for each day, with all of one series' half-hours and then the next one's."""
    columns = {
        f"{name.replace('_', ' ')} {time:%H:%M}": values
        for name, kwh in series.items()
        for time, values in zip(TIME, kwh.reshape(-1, 48).T, strict=False)
    }
    return pd.DataFrame(columns, TIME[::48].rename("Date")).to_csv()


def with_units(values, unit):
    return [
        f"{value:.3f} k{unit}" if value >= 1 else f"{1000 * value:.0f} {unit}" for value in values
    ]


def esb(values, kind):
    end = END.strftime("%d-%m-%Y %H:%M")
    return {
        "MPRN": 10012345678,
        "Read Value": values,
        "Read Type": kind,
        "Read Date and End Time": end,
    }


def texas(kwh, kind):
    return {
        "ESIID": "'10443720001234567",
        "USAGE_DATE": TIME.strftime("%m/%d/%Y"),
        "REVISION_DATE": TIME.shift(48).strftime("%m/%d/%Y 07:41:10"),
        "USAGE_START_TIME": TIME.strftime("%H:%M"),
        "USAGE_END_TIME": END.strftime("%H:%M"),
        "USAGE_KWH": kwh,
        "CONSUMPTION_SURPLUSGENERATION": kind,
    }


def enedis(kwh, quantity, way, unit):
    about = {"Grandeur physique": quantity, "Grandeur métier": way, "Unité": unit}
    return about | {"Horodate": END, "Valeur": (2000 * kwh).round()}


DOWNLOADS = {
    "ESB's half-hours in kW": (
        stacked(
            esb(2 * TAKEN, "Active Import Interval (kW)"),
            esb(2 * GIVEN, "Active Export Interval (kW)"),
        ),
        SOLAR,
    ),
    "ESB's registers beside their total": (
        stacked(
            esb(dial(USE * ~NIGHT), "Day Import Register (kWh)"),
            esb(dial(USE * NIGHT), "Night Import Register (kWh)"),
            esb(5000 + dial(USE), "24 Hr Active Import Register (kWh)"),
        ),
        HOME,
    ),
    "Smart Meter Texas": (
        stacked(texas(TAKEN, "Consumption"), texas(GIVEN, "Surplus Generation")),
        SOLAR,
    ),
    "Enedis, with reactive rows": (
        stacked(
            enedis(TAKEN, "PA", "CONS", "W"),
            enedis(GIVEN, "PA", "PROD", "W"),
            enedis(USE / 3, "PRI", "CONS", "VAr"),
        ),
        SOLAR,
    ),
    "Linky's indexes": ({"EAST (Wh)": 1000 * dial(TAKEN), "EAIT (Wh)": 1000 * dial(GIVEN)}, SOLAR),
    "Tempo's six tariffs": (
        {
            f"{colour} {hours} (kWh)": USE * (at == ROW // 96) * rows
            for at, colour in enumerate(("Bleu", "Blanc", "Rouge"))
            for hours, rows in (("HC", NIGHT), ("HP", ~NIGHT))
        },
        HOME,
    ),
    "an Austrian energy community": (
        {
            "Gesamtverbrauch lt. Messung (bei Teilnahme gem. Erzeugung) [KWH]": USE,
            "Anteil gemeinschaftliche Erzeugung [KWH]": SUN,
        },
        HOME,
    ),
    "South Australia's solar sponge": (
        {"Peak (kWh)": USE * ~MIDDAY, "Solar sponge (kWh)": USE * MIDDAY},
        HOME,
    ),
    "that tariff, named in each row": (
        {"Usage (kWh)": USE, "Period": np.where(MIDDAY, "Solar Soak", "Peak")},
        HOME,
    ),
    "a night register beside import": (
        {"Import (kWh)": TAKEN * ~NIGHT, "Night (kWh)": TAKEN * NIGHT, "Export (kWh)": GIVEN},
        SOLAR,
    ),
    "tariffs that are the import's parts": (
        {"Import (kWh)": USE, "Night (kWh)": USE * NIGHT, "Peak (kWh)": USE * ~NIGHT},
        HOME,
    ),
    "import and export in one row a day": (by_day(Import_kWh=TAKEN, Export_kWh=GIVEN), SOLAR),
    "a controlled load in that row": (
        by_day(General_kWh=USE, Controlled_load_kWh=HEATER),
        (USE + HEATER, NONE),
    ),
    "kW, kWh and cost in that row": (by_day(kW=2 * USE, Cost=USE / 3, kWh=USE), HOME),
    "Grafana's formatted power": ({"Grid (kW)": with_units(2 * USE, "W")}, HOME),
    "Grafana's formatted energy": ({"Energy (kWh)": with_units(USE, "Wh")}, HOME),
    "a rate of kWh per hour": ({"Usage (kWh per hour)": 2 * USE}, HOME),
    "a panel meter's registers": (
        {
            "Real Energy Into the Load (kWh)": dial(TAKEN),
            "Real Energy Out of the Load (kWh)": dial(GIVEN),
        },
        SOLAR,
    ),
    "an Eastron's total of both ways": (
        {
            "Import active energy (kWh)": dial(TAKEN),
            "Export active energy (kWh)": dial(GIVEN),
            "Total active energy (kWh)": dial(TAKEN + GIVEN),
        },
        SOLAR,
    ),
    "eGauge's counters": (
        {"Usage [kWh]": dial(USE), "Generation [kWh]": dial(SUN), "Grid [kWh]": dial(USE - SUN)},
        SOLAR,
    ),
    "GivEnergy's daily counters beside power": (
        {
            "grid_import_power": 2000 * TAKEN,
            "today_import_kwh": today(TAKEN),
            "today_export_kwh": today(GIVEN),
        },
        SOLAR,
    ),
    "Fronius's plus and minus": (
        {
            "EnergyReal_WAC_Plus_Absolute [Wh]": 1000 * dial(TAKEN),
            "EnergyReal_WAC_Minus_Absolute [Wh]": 1000 * dial(GIVEN),
        },
        SOLAR,
    ),
    "solar that the site used itself": (
        {"Grid consumption (kWh)": TAKEN, "Solar consumption (kWh)": SUN - GIVEN},
        (TAKEN, NONE),
    ),
    "net generation beside the use": (
        {"Consumption (kWh)": USE, "Net generation (kWh)": SUN - USE},
        SOLAR,
    ),
    "a standby generator": (
        {"Grid import (kWh)": USE * ~NIGHT, "Generator (kWh)": USE * NIGHT},
        (USE * ~NIGHT, NONE),
    ),
    "generation that ignores the sun": (
        {"Consumption (kWh)": USE, "Wind generation (kWh)": WIND},
        ((USE - WIND).clip(min=0), (WIND - USE).clip(min=0)),
    ),
    "a counter that is read now and then, beside power": (
        {
            "Power (W)": 2000 * USE,
            "Energy (kWh)": np.where(np.isin(ROW % 7, [0, 2, 4]) | (ROW == 287), dial(USE), np.nan),
        },
        HOME,
    ),
    "an agreed capacity": ({"Demand (kW)": 2 * USE, "Import capacity (kW)": 15}, HOME),
    "Victron's setpoint": ({"Power (W)": 2000 * USE, "Grid setpoint (W)": 50}, HOME),
    "prices named as flows": (
        {"Usage (kWh)": USE, "Export tariff": 0.1 + 0.1 * MIDDAY, "Import spend": USE * 0.3},
        HOME,
    ),
    "the network's losses": ({"Energy (kWh)": USE, "Grid losses (kWh)": USE / 20}, HOME),
    "use adjusted for losses": (
        {"Metered (kWh)": USE, "Loss adjusted usage (kWh)": USE * 1.06},
        HOME,
    ),
    "a delivery that its OBIS code calls export": (
        {"Bezug 1.8.0 (kWh)": TAKEN, "Lieferung 2.8.0 (kWh)": GIVEN},
        SOLAR,
    ),
    "hours as ranges, under an unknown header": (
        stacked(
            {
                "Date": TIME[::2].date,
                "Laiks": TIME[::2].strftime("%H-") + END[1::2].strftime("%H"),
                "kWh": USE[::2] + USE[1::2],
            }
        ),
        HOME,
    ),
    "hours such as 3 p.m.": (
        stacked(
            {
                "Time": [f"{t:%F} {t.hour % 12 or 12} {'ap'[t.hour // 12]}.m." for t in TIME[::2]],
                "kWh": USE[::2] + USE[1::2],
            }
        ),
        HOME,
    ),
    "a flag for solar, beside the register's number": (
        stacked(
            {"Register": "001", "Time": TIME.astype(str), "SolarFlag": "false", "kWh": TAKEN},
            {"Register": "002", "Time": TIME.astype(str), "SolarFlag": "true", "kWh": GIVEN},
        ),
        SOLAR,
    ),
    "a flag for the peak tariff": (
        stacked(
            *(
                {
                    "Time": TIME.astype(str),
                    "Type": kind,
                    "Piek": peak,
                    "Verbruik (kWh)": kwh * share,
                }
                for kind, kwh in (("Elektriciteit", TAKEN), ("Teruglevering", GIVEN))
                for peak, share in (("true", 0.6), ("false", 0.4))
            )
        ),
        SOLAR,
    ),
    "rows marked as not valid": (
        {"kWh": np.where(ROW % 40, USE, 2.5), "Status": np.where(ROW % 40, "OK", "Invalid")},
        (USE * (ROW % 40 > 0), NONE),
    ),
}


def assert_totals(readings, flows):
    expected = [kwh.sum() for kwh in flows]  # a counter has one row less
    assert [readings.import_kwh, readings.export_kwh] == pytest.approx(
        expected, abs=USE[-1] + USE[0]
    )


@pytest.mark.parametrize(("content", "flows"), DOWNLOADS.values(), ids=DOWNLOADS)
def test_a_download_gives_its_totals(load, content, flows):
    assert_totals(load(content), flows)


@pytest.mark.parametrize(
    ("content", "option", "answer"),
    [
        ({"Energy received (kWh)": USE}, "multiplier", "-1"),
        ({"Value": 10_000 * USE, "Scaler": -1, "Unit": "Wh"}, "multiplier", "0.1"),
        ({"Value": 100 * USE, "powerOfTenMultiplier": 1, "Unit": "Wh"}, "multiplier", "10"),
        ({"kWh": USE / 40, "MF": 40}, "multiplier", "40"),
        ({"Energie (kWh)": USE / 40, "Coefficient": 40}, "multiplier", "40"),
        ({"Load (W)": 2000 * USE, "Grid (W)": 0}, "column", "Load (W)"),
        ({"Power (W)": 2000 * USE, "Energy (kWh)": dial(USE * (ROW < 99))}, "column", "Power (W)"),
        (
            {"Power (W)": 2000 * USE, "Energy (kWh)": np.where(ROW < 150, np.nan, USE)},
            "column",
            "Power (W)",
        ),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, dict) else "",
)
def test_a_download_that_may_mislead_is_asked_about(load, content, option, answer):
    with pytest.raises(UnclearError) as caught:
        load(content)
    assert (caught.value.option, answer in caught.value.meanings) == (option, True)
    assert_totals(load(content, **{option: answer}), HOME)


OTHER, ROLLING = USE[::-1] / 3, USE + np.roll(USE, 1)
HOURS = USE.reshape(-1, 2).sum(axis=1).repeat(2)
LEFT_OUT = {
    "a first phase": (
        {"Power (kW)": 2 * USE, "Power L2 (kW)": 2 * OTHER, "Power L3 (kW)": 2 * WIND},
        "Power L2 (kW)+Power L3 (kW)+Power (kW)",
        (USE + OTHER + WIND, NONE),
    ),
    "a first phase of import": (
        {"Import (kWh)": USE, "Import L2 (kWh)": OTHER, "Import L3 (kWh)": WIND},
        "Import (kWh)+Import L2 (kWh)+Import L3 (kWh)",
        (USE + OTHER + WIND, NONE),
    ),
    "a third clamp": (
        {"Grid CT1 (kWh)": USE, "Grid CT2 (kWh)": OTHER, "CT3 (kWh)": WIND},
        "Grid CT1 (kWh)+Grid CT2 (kWh)+CT3 (kWh)",
        (USE + OTHER + WIND, NONE),
    ),
    "the meter beside an average": ({"kWh": USE, "Average usage (kWh)": WIND}, "kWh", HOME),
    "PVOutput's yield": (
        {"Energy (kWh)": today(SUN), "Power (W)": 2000 * SUN, "Energy Used (kWh)": today(USE)},
        "Energy Used (kWh)-Energy (kWh)",
        SOLAR,
    ),
    "two tariffs each way, numbered 1 to 4": (
        {
            f"T{at} (kWh)": dial(kwh)
            for at, kwh in enumerate(
                [TAKEN * NIGHT, TAKEN * ~NIGHT, GIVEN * MIDDAY, GIVEN * ~MIDDAY], 1
            )
        },
        "T1 (kWh)+T2 (kWh)-T3 (kWh)-T4 (kWh)",
        SOLAR,
    ),
    "an outflow that is named after the grid": (
        {"Import (kWh)": TAKEN, "Grid (kWh)": GIVEN},
        "Import (kWh)-Grid (kWh)",
        SOLAR,
    ),
    "two kinds of use beside the production": (
        {"Usage (kWh)": TAKEN, "Shed usage (kWh)": OTHER, "Production (kWh)": GIVEN},
        "Usage (kWh)-Production (kWh)",
        SOLAR,
    ),
    "a credit": ({"Usage (kWh)": TAKEN, "Credit (kWh)": GIVEN}, "Usage (kWh)-Credit (kWh)", SOLAR),
    "what was charged": (
        {"kWh charged": TAKEN, "kWh credited": GIVEN},
        "kWh charged-kWh credited",
        SOLAR,
    ),
}


@pytest.mark.parametrize(("content", "answer", "flows"), LEFT_OUT.values(), ids=LEFT_OUT)
def test_a_column_that_the_meter_does_not_account_for_is_asked_about(load, content, answer, flows):
    with pytest.raises(UnclearError) as caught:
        load(content)
    assert answer in caught.value.meanings
    assert_totals(load(content, column=answer), flows)


@pytest.mark.parametrize(
    ("header", "used", "made"),
    [("Overskud", TAKEN, GIVEN), ("Credit", TAKEN, GIVEN), ("Solar", USE, SUN)],
    ids=["export", "credit", "generation"],
)
def test_an_outflow_without_a_unit_is_asked_about(load, header, used, made):
    content = {"Usage (kWh)": used, header: made}
    with pytest.raises(UnclearError, match=f'what "{header}" is') as caught:
        load(content)
    assert_totals(load(content, column=caught.value.choices[0], unit="kWh"), SOLAR)


@pytest.mark.parametrize(
    "content",
    [
        {"L1 (kWh)": USE - USE // 0.2 / 10, "L2 (kWh)": USE // 0.2 / 10, "Avg (kWh)": USE / 2},
        {"Start reading (kWh)": dial(USE), "End reading (kWh)": dial(USE) + USE},
        {"Usage (kWh)": USE, "kWh": USE, "Credit": WIND},
        {"Half-hourly usage (kWh)": USE},
        {"Usage (kWh)": HOURS / 2},
    ],
    ids=["the phases' mean", "the next reading", "a copy", "half-hours", "an hour shared out"],
)
def test_what_the_meter_accounts_for_is_neither_asked_about_nor_noted(load, content):
    assert_totals(readings := load(content), HOME)
    assert [finding.name for finding in readings.findings] == ["no_zone"]


@pytest.mark.parametrize(
    ("header", "kwh"),
    [("Energy last hour (kWh)", ROLLING[:48]), ("kWh", ROLLING), ("kWh", HOURS[:48])],
    ids=["by its name", "by its shape", "repeated"],
)
def test_a_whole_hour_in_each_shorter_row_is_asked_about(load, header, kwh):
    content = stacked({"Time": TIME[: len(kwh)].astype(str), header: kwh})
    with pytest.raises(UnclearError, match="a whole hour's energy in each row of 30 min") as caught:
        load(content)
    mended = load(content, multiplier=caught.value.choices[0])
    assert_totals(mended, (USE[: len(kwh)], NONE))


@pytest.mark.parametrize(
    ("header", "read", "guessed"),
    [("Quality", "Actual", "Estimated"), ("Read type", "A", "E"), ("Estimated?", "No", "Yes")],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_reading_replaces_its_estimate(load, header, read, guessed, order):
    time = TIME.astype(str)
    readings = {"Time": time[5:], "kWh": USE[5:], header: read}
    estimates = {"Time": time[:48], "kWh": 0.5, header: guessed}
    found = load(stacked(*[readings, estimates][::order]))
    assert found.import_kwh == pytest.approx(5 * 0.5 + USE[5:].sum())


def test_rows_marked_i_and_e_are_two_series_and_no_estimates(load):
    taken = {"Time": TIME.astype(str), "Kind": "I", "kWh": TAKEN}
    given = {"Time": TIME[MIDDAY].astype(str), "Kind": "E", "kWh": GIVEN[MIDDAY]}
    with pytest.raises(UnclearError, match='"I", "E"'):
        load(stacked(taken, given))


@pytest.mark.parametrize("order", [1, -1])
def test_a_reversed_reading_is_a_gap_unless_it_is_billed_again(load, order):
    rows = [(slice(None), USE), (slice(60, 90), -USE), (slice(60, 80), WIND)]
    tables = [{"Time": TIME[at].astype(str), "kWh": kwh[at]} for at, kwh in rows]
    readings = load(stacked(*tables[::order]))
    kwh = USE.sum() - USE[60:90].sum() + WIND[60:80].sum()
    assert (readings.import_kwh, readings.export_kwh) == pytest.approx((kwh, 0))
    assert "reversed_rows" in [finding.name for finding in readings.findings]


@pytest.mark.parametrize("unit", ["kWh/d", "kWh/kWp", "kWh/sq ft"])
def test_energy_for_each_of_something_is_not_taken_for_energy(load, unit):
    with pytest.raises(UnclearError, match="any other unit"):
        load({f"Usage ({unit})": USE})


def test_a_share_that_varies_is_no_multiplier(load):
    assert_totals(load({"Usage (kWh)": USE, "Ratio": WIND}), HOME)


def test_days_of_an_unknown_column_that_pass_the_meter_are_no_circuit(load):
    taken, given = np.random.default_rng(0).uniform(4, 14, (2, 40)).round(3)
    days = pd.date_range(TIME[0], periods=40).astype(str)
    content = stacked({"Date": days, "Import (kWh)": taken, "Giao (kWh)": 0.9 * given})
    with pytest.raises(UnclearError) as caught:
        load(content)
    assert "Import (kWh)-Giao (kWh)" in caught.value.meanings
    assert load(content.replace("Giao", "Oven"), column="Import").appliances == ["Oven"]


def test_one_meter_can_be_named_as_the_export_of_another(load):
    meters = {"1200000000001": TAKEN, "1200000000002": GIVEN, "1200000000003": WIND}
    rows = [{"MPAN": id, "Time": TIME.astype(str), "kWh": kwh} for id, kwh in meters.items()]
    assert_totals(load(stacked(*rows), meter="1200000000001-1200000000002"), SOLAR)


def test_numbered_meters_in_a_row_for_each_day_are_no_hours(load):
    days = pd.read_csv(io.StringIO(by_day(kWh=USE)))
    content = stacked(*(days.assign(**{"Meter ID": id}) for id in range(1, 25)))
    assert_totals(load(content, meter="7"), HOME)


def test_counters_without_a_unit_are_preferred_to_the_power_beside_them(load):
    flows = {"delivered": TAKEN, "returned": GIVEN}
    content = {f"electricity_{way}": dial(kwh) for way, kwh in flows.items()}
    content |= {f"electricity_currently_{way}": 2 * kwh for way, kwh in flows.items()}
    with pytest.raises(UnclearError, match="the unit of the counter") as asked:
        load(content)
    assert asked.value.choices == ["kWh", "Wh", "MWh"]
    assert_totals(load(content, unit="kWh"), SOLAR)
