"""What is asked, what each answer is said to mean, and the options that answer."""

import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError, read
from wattsplit.formats import UnclearError

TIME = pd.date_range("2024-09-01", periods=30 * 24, freq="h", name="time")
USE = (0.1 + np.random.default_rng(0).gamma(0.7, 0.4, len(TIME))).round(3)
SUN = (3 * np.sin((TIME.hour.to_numpy() - 6) * np.pi / 12).clip(min=0)).round(3)


def question(reader, *arguments, **options):
    with pytest.raises(UnclearError) as caught:
        reader(*arguments, **options)
    return caught.value


def test_every_choice_shows_what_it_would_mean(load):
    error = question(load, {"Usage": USE})
    meaning = f"{USE.sum():.0f} kWh in September, {USE.sum() / 30:.0f} a day"
    assert error.meanings["kWh"] == meaning
    assert f'unit="kWh": {meaning}' in str(error)
    assert list(error.meanings) == error.choices


def test_a_choice_that_raises_another_question_says_what_it_assumes(load):
    error = question(load, {"North": USE, "South": USE[::-1] * 2})
    assert error.meanings["North+South"].startswith(f"{3 * USE.sum():.0f} kWh")
    assert error.meanings["North"].endswith('(with unit="kWh")')


def test_no_choice_doubles_the_total(load):
    error = question(load, {"North (kWh)": USE, "South (kWh)": np.roll(USE, 5)})
    assert error.choices[:2] == ["North (kWh)", "South (kWh)"]
    assert "North (kWh)+South (kWh)" not in [*error.choices, *error.meanings]


@pytest.mark.parametrize(
    ("columns", "answer", "totals", "other"),
    [
        ({"Power (W)": USE}, {"unit": "kW"}, (USE.sum(), 0), "W"),
        ({"Usage (kWh)": USE * 1000}, {"unit": "Wh"}, (USE.sum(), 0), "kWh"),
        ({"kW": SUN}, {"multiplier": "-1"}, (0, SUN.sum()), "1"),
        ({"kWh": 800 + SUN.cumsum()}, {"multiplier": "-1"}, (0, SUN.sum()), "1"),
        ({"kWh": 812.3}, {"kind": "counter"}, (0, 0), "interval"),
        ({"In (kWh)": USE, "Out (kWh)": 712.4}, {"kind": "counter"}, (USE.sum(), 0), "interval"),
    ],
)
def test_an_absurd_result_is_asked_about_and_either_answer_ends_it(
    load, columns, answer, totals, other
):
    error = question(load, columns)
    assert {error.option: error.choices[0]} == answer
    readings = load(columns, **answer)
    assert (readings.import_kwh, readings.export_kwh) == pytest.approx(totals)
    readings = load(columns, **{error.option: other})
    assert (readings.import_kwh, readings.export_kwh) != pytest.approx(totals)


@pytest.mark.parametrize("header", ["Power (kW)", "Usage (kWh)", "mains"])
def test_stamps_overrules_the_clock(load, header):
    assert load({header: USE * 100}, stamps="end").table.index[0] == TIME[0] - pd.Timedelta("1h")
    late = pd.DataFrame({header: USE * 100}, TIME + pd.Timedelta("1h")).to_csv()
    assert load(late, stamps="start").table.index[0] == TIME[1]
    with pytest.raises(WattsplitError, match="`stamps` to start or end"):
        load(late, stamps="middle")


@pytest.fixture
def files(tmp_path):
    def files(*parts):
        for at, (rows, values, account) in enumerate(parts):
            title = f"Account Number,{account}\n\n" if account else ""
            table = pd.DataFrame({"Usage (kWh)": values}, TIME)[rows]
            (tmp_path / f"{at}.csv").write_text(title + table.to_csv())
        return [tmp_path / f"{at}.csv" for at in range(len(parts))]

    return files


@pytest.mark.parametrize(
    ("early", "late", "estimated"),
    [
        (slice(0, 400), slice(300, None), slice(300, 400)),
        (slice(0, 400), slice(None), slice(352, 400)),
        (slice(None), slice(None), slice(600, None)),
    ],
)
def test_the_later_file_wins_where_an_overlap_was_revised(files, early, late, estimated):
    guessed = USE.copy()
    guessed[estimated] = 0.35
    paths = files((early, guessed, None), (late, USE, None))
    for given in [paths, paths[::-1]][: 1 + (early != late)]:
        readings = read(given)
        np.testing.assert_allclose(readings.table["mains"], USE * 1000)
        assert "revised" in [finding.name for finding in readings.findings]


def test_files_of_different_accounts_are_not_joined_in_silence(files):
    paths = files(
        (slice(0, 200), USE, 11110), (slice(200, 400), USE, 22220), (slice(400, None), USE, 11110)
    )
    error = question(read, paths)
    assert error.choices == ["11110", "22220", "0+1+2"]
    assert read(paths, meter="22220").import_kwh == pytest.approx(USE[200:400].sum())
    assert read(paths, meter="0+1+2").import_kwh == pytest.approx(USE.sum())
    assert read(paths[::2]).import_kwh == pytest.approx(USE.sum() - USE[200:400].sum())


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("cp949", "일시;사용량(kWh)"),
        ("cp1253", "Ημερομηνία;Κατανάλωση (kWh)"),
        ("cp1254", "Tarih;Çekiş (kWh)"),
        ("cp1252", "Horodate;Énergie soutirée (kWh)"),
        ("cp1252", "Datum;Förbrukning (kWh)"),
        ("cp1250", "Data;Zużycie (kWh)"),
        ("cp1251", "Дата;Потребление (кВтч)"),
        ("cp1255", "תאריך;צריכה (kWh)"),
        ("cp932", "日時;使用量(kWh)"),
        ("gb18030", "时间;用电量(kWh)"),
        ("utf-16", "Zeit;Zähler (kWh)"),
        ("utf-16-le", "Zeit;Zähler (kWh)"),
        ("utf-16-be", "Zeit;Zähler (kWh)"),
        ("utf-8", "Date;Usage\u00a0(kWh)"),
    ],
)
def test_a_header_keeps_its_letters_in_any_encoding(tmp_path, encoding, header):
    rows = pd.Series(USE, TIME).to_csv(sep=";", header=False)
    (tmp_path / "usage.csv").write_bytes(f"{header}\r\n{rows}".encode(encoding))
    readings = read(tmp_path / "usage.csv")
    assert readings.origins[0].label == header.split(";")[1]
    assert readings.import_kwh == pytest.approx(USE.sum())


def test_a_dashboard_with_a_column_for_each_hour_is_read_by_its_types(load):
    taken, given = (USE - SUN).clip(min=0), (SUN - USE).clip(min=0)
    rows = {
        ("sensor.garage_meter_a", "grid_consumption", "kWh"): taken,
        ("sensor.energy_delivered", "grid_return", "kWh"): given,
        ("sensor.roof", "solar_production", "kWh"): SUN,
        ("", "calculated_solar_to_grid", "kWh"): given,
        ("", "calculated_total_consumption", "kWh"): USE,
    }
    table = pd.DataFrame(rows, TIME.rename(None)).T.rename_axis(["entity_id", "type", "unit"])
    readings = load(table.to_csv())
    assert (readings.import_kwh, readings.export_kwh) == pytest.approx((taken.sum(), given.sum()))
    assert [finding.name for finding in readings.findings] == ["no_zone"]


@pytest.mark.parametrize(
    ("columns", "unit"),
    [({"Import (kW)": 4000 + USE.cumsum()}, "kWh"), ({"Usage (kWh)": USE, "Unit": "Wh"}, "Wh")],
)
def test_a_header_that_the_file_contradicts_is_asked_about(load, columns, unit):
    assert question(load, columns).choices[0] == unit
    expected = USE[1:].sum() if unit == "kWh" else USE.sum() / 1000
    assert load(columns, unit=unit).import_kwh == pytest.approx(expected)
