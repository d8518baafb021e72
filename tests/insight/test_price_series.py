import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError
from wattsplit.insight import bill

BERLIN = "Europe/Berlin"
SERIES = "[import.series]\nfile = 'prices.csv'\n"
TIME = pd.date_range("2024-10-26", "2024-10-29", freq="1h", tz=BERLIN, inclusive="left")
MWH = (np.arange(len(TIME)) * 37 % 211 - 30) + 0.25  # some are negative
WATTS = np.arange(len(TIME)) * 53 % 17 * 1000.0
COST = round(float(MWH @ WATTS) / 1e6, 2)
HOUR = pd.Timedelta(hours=1)


def table(header, row, order=1):
    return "\n".join([header, *[row(t, p) for t, p in zip(TIME, MWH, strict=True)][::order]]) + "\n"


def comma(number):
    return f"{number:.3f}".replace(".", ",")


FILES = {
    "offsets": table("time,price_eur_per_mwh", lambda t, p: f"{t.isoformat()},{p}"),
    "wall clock": table("Time,Price (€/kWh)", lambda t, p: f"{t:%Y-%m-%d %H:%M},{p / 1000}"),
    "newest first": table("start,EUR/MWh", lambda t, p: f"{t:%Y-%m-%d %H:%M},{p}", -1),
    "utc and pence": table(
        "valid_from,valid_to,Unit rate (p/kWh)",
        lambda t, p: f"{t.tz_convert(None):%FT%TZ},{(t + HOUR).tz_convert(None):%FT%TZ},{p / 10}",
    ),
    "utc in the header": table("Time (UTC),$/MWh", lambda t, p: f"{t.tz_convert(None)},{p}"),
    "unix time": table("timestamp\tct/kWh", lambda t, p: f"{t.timestamp():.0f}\t{p / 10}"),
    "german": table(
        "Börsenpreise\n\nDatum;von;bis;Preis [Cent/kWh];Menge",
        lambda t, p: f"{t:%d.%m.%Y;%H:%M};{t + HOUR:%H:%M};{comma(p / 10)};5",
    ).encode("cp1252"),
    "ranges": table(
        '"MTU (CET/CEST)","Day-ahead Price [EUR/MWh]","Currency","BZN|DE-LU"',
        lambda t, p: (
            f'"{t:%d.%m.%Y %H:%M} - {t.tz_localize(None) + HOUR:%d.%m.%Y %H:%M}","{p}","EUR"'
        ),
    ),
    "end stamps": table("Interval end,RRP ($/MWh)", lambda t, p: f"{(t + HOUR).isoformat()},{p}"),
    "unit in the title": table("Prices in EUR/MWh\ntime,price", lambda t, p: f"{t},{p}"),
    "unit in a column": table("time,price,unit", lambda t, p: f"{t},{p},EUR/MWh"),
    "unit in the cells": table("time,price", lambda t, p: f"{t},{p / 10} ct/kWh"),
    "rows twice": table("time,EUR/MWh", lambda t, p: f"{t},{p}\n\n{t},{p}").encode("utf-16"),
}


@pytest.fixture(scope="module")
def split(known):
    return known(pd.DataFrame({"other": WATTS}, TIME))


@pytest.mark.parametrize("name", FILES)
def test_prices_as_people_download_them(split, tariff, name):
    assert bill(split, tariff(SERIES, BERLIN, prices=FILES[name])).total == COST


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_meter_without_the_zone_meets_the_same_prices(known, tariff, zone):
    time = TIME.tz_convert(zone) if zone else TIME.tz_localize(None)
    split = known(pd.DataFrame({"other": WATTS}, time))
    assert bill(split, tariff(SERIES, BERLIN, prices=FILES["offsets"])).total == COST


def test_parquet_with_a_column_a_unit_fees_and_tax(split, tariff, tmp_path):
    pd.DataFrame({"north": MWH * 2, "south": MWH}, TIME).to_parquet(tmp_path / "p.parquet")
    text = "[import.series]\nfile='p.parquet'\ncolumn='South'\nunit='EUR/MWh'\nadd=0.1\nfactor=1.2"
    expected = (MWH / 1000 + 0.1) * 1.2 @ WATTS / 1000
    assert bill(split, tariff(text, BERLIN)).total == round(expected, 2)


@pytest.mark.parametrize("zone", [BERLIN, None])
def test_a_market_that_changes_to_a_finer_step(known, steady, tariff, zone):
    hours = pd.date_range("2024-06-01", periods=24, freq="1h", tz=BERLIN)
    fine = pd.date_range("2024-06-02", periods=288, freq="5min", tz=BERLIN)
    prices = pd.Series([1] * 24 + [0, 3, 3] * 96, hours.append(fine), name="EUR/kWh").to_csv()
    split = known(steady("2024-06-01", "2024-06-03", "1h", zone, other=1000))
    assert bill(split, tariff(SERIES, BERLIN, prices=prices)).total == 24 + 48


def test_prices_that_changed_on_a_date(split, tariff):
    prices = "start,end,€/kWh\n2024-01-01,2024-10-27,0.2\n2024-10-27,2025-07-01,0.3\n"
    expected = (WATTS[:24].sum() * 0.2 + WATTS[24:].sum() * 0.3) / 1000
    assert bill(split, tariff(SERIES, BERLIN, prices=prices)).total == round(expected, 2)


def test_a_row_for_each_day(split, tariff):
    rows = [["date", *(f"{hour:02}:00" for hour in range(24))]]
    rows += [[day, *map(str, own)] for day, own in pd.Series(MWH).groupby(TIME.strftime("%F"))]
    prices = "\n".join(map(",".join, rows)) + "\n"
    assert bill(split, tariff(SERIES + "unit = 'EUR/MWh'", BERLIN, prices=prices)).total == COST


def without(rows):
    return pd.Series(MWH, TIME, name="EUR/MWh").drop(TIME[rows]).to_csv()


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([5], "1 h of the data, between 2024-10-26 05:00 and 2024-10-26 06:00"),
        ([0, 1], "2 h of the data, between 2024-10-26 00:00"),
        ([72], "and 2024-10-29 00:00"),
    ],
)
def test_prices_that_do_not_cover_the_readings(split, tariff, rows, said):
    with pytest.raises(WattsplitError, match=said):
        bill(split, tariff(SERIES, BERLIN, prices=without(rows)))


def test_a_price_for_times_that_the_series_lacks(split, tariff):
    b = bill(split, tariff("[import]\nprice = 9\n" + SERIES, BERLIN, prices=without([5])))
    assert b.total == pytest.approx(COST + WATTS[5] / 1000 * (9 - MWH[5] / 1000), abs=0.01)
    assert [note.name for note in b.notes] == ["prices_missing"]


@pytest.mark.parametrize(
    ("settings", "prices", "said"),
    [
        ("", table("time,price", lambda t, p: f"{t},{p}"), "does not say what unit"),
        ("", table("time,price per kWh", lambda t, p: f"{t},{p}"), "does not say what unit"),
        ("unit = 'EUR/kWh'", FILES["offsets"], "Correct the unit"),
        ("unit = 'EUR/kWh'", FILES["unix time"], "Correct the unit"),
        ("unit = 'euro'", FILES["offsets"], "no unit of price"),
        ("column = 'x'", FILES["offsets"], 'no one column "x"'),
        ("", table("time,A €/MWh,B €/MWh", lambda t, p: f"{t},{p},1"), "column = "),
        ("", FILES["offsets"] + "2024-10-26T03:00:00+02:00,1.00\n", "two prices for 2024-10-26 03"),
        ("", FILES["offsets"].replace(",7.25", ",7.2x5"), "7.2x5"),
        ("", "time,€/kWh\n01/02/2024 00:00,1\n01/02/2024 01:00,2\n", 'date_order="dmy"'),
        ("", "price\n1\n2\n", "no time column"),
        ("", "", "empty"),
    ],
    ids=range(12),
)
def test_unclear_prices_are_refused(tariff, settings, prices, said):
    with pytest.raises(WattsplitError, match=said):
        tariff(SERIES + settings, BERLIN, prices=prices)
