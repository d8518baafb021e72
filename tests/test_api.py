"""What Python callers may hand over, and what they get back."""

import gzip
import inspect
import io
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import wattsplit
from wattsplit import UnclearError, WattsplitError
from wattsplit.formats import ReadOptions

ROOT = Path(__file__).parent.parent
TIME = pd.date_range("2024-10-24", periods=8 * 96, freq="15min", tz="Europe/Berlin", name="time")
WATTS = pd.Series(np.random.default_rng(0).integers(200, 900, len(TIME)), TIME, float, "mains")
CSV = WATTS.rename("Verbrauch Zähler (W)").to_csv()


@pytest.fixture
def model(rule_model):
    return rule_model(lambda x: [x[0] / 2], {"pump": "load"}, step=900)


def polars():
    return pytest.importorskip("polars").from_pandas(WATTS.reset_index())


@pytest.mark.parametrize(
    "source",
    [
        polars,
        lambda: polars().lazy(),
        lambda: polars().cast({"time": str, "mains": int}),
        lambda: pa.table(WATTS.to_frame()),
        lambda: pa.record_batch({"time": TIME, "power (kW)": WATTS.to_numpy() / 1000}),
        lambda: pa.table(WATTS.to_frame()).to_reader(),
        lambda: io.StringIO(CSV),
        lambda: io.BytesIO(CSV.encode("utf-16")),
        lambda: io.BytesIO(gzip.compress(CSV.encode())),
        lambda: io.BytesIO(WATTS.to_frame().to_parquet()),
        lambda: [io.StringIO(part.to_csv()) for part in (WATTS[:300], WATTS[300:])],
    ],
)
def test_any_table_or_open_file_gives_what_the_series_does(source, model):
    result = wattsplit.split(source(), model, tz="Europe/Berlin")
    assert (result.table.index == TIME).all()
    np.testing.assert_allclose(result["mains"], WATTS, rtol=1e-6)
    assert result.readings.sources == ()


def test_an_open_file_stays_open_and_protected_and_leaves_no_copy(model, tmp_path, monkeypatch):
    (spare := tmp_path / "spare").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spare))
    (path := tmp_path / "meter.csv").write_text(CSV, "cp1252")
    with path.open(encoding="cp1252") as file:
        result = wattsplit.split(file, model)
        assert not file.closed
        with pytest.raises(WattsplitError, match="open at its end"):
            wattsplit.read(file)
    assert (result.readings.name, list(spare.iterdir())) == ("meter.csv", [])
    with pytest.raises(WattsplitError, match="is an input"):
        result.save(path)
    with path.open(encoding="utf-8") as wrong, pytest.raises(WattsplitError, match='as "rb"'):
        wattsplit.read(wrong)
    with pytest.raises(WattsplitError, match="closed file"):
        wattsplit.read(file)
    with pytest.raises(WattsplitError, match="Give its path"):
        wattsplit.read(parquet.ParquetFile(io.BytesIO(WATTS.to_frame().to_parquet())))


def test_an_endless_file_is_refused(monkeypatch):
    class Endless:
        def read(self, size):
            return b"1" * size

    monkeypatch.setattr("wattsplit.inputs.MAX_BYTES", 1 << 20)
    monkeypatch.setattr("wattsplit.formats.containers.MAX_BYTES", 1 << 20)
    with pytest.raises(WattsplitError, match="limit"):
        wattsplit.read(Endless())


def test_a_column_with_no_times_is_refused():
    with pytest.raises(WattsplitError, match="a column of times"):
        wattsplit.read(polars()["mains"])


def test_split_takes_the_reading_options_and_its_questions_name_them(model):
    rows = pd.concat({"A": WATTS, "B": WATTS[::-1].set_axis(TIME) * 2}, names=["meter"])
    table = (rows / 4000).rename("value").reset_index()
    with pytest.raises(UnclearError, match='Add meter="A"'):
        wattsplit.split(table, model)
    result = wattsplit.split(table, model, meter="A", unit="kWh")
    assert result.mains_kwh == pytest.approx(WATTS.sum() / 4000)
    with pytest.raises(UnclearError, match=r"Give that to `wattsplit\.read`") as caught:
        wattsplit.evaluate(table, model)
    assert caught.value.choices == ["A", "B"]


def test_the_meter_may_be_given_by_that_name(model):
    assert wattsplit.split(meter=WATTS, model=model).mains_kwh == pytest.approx(WATTS.sum() / 4000)


def test_an_option_that_would_do_nothing_is_refused(model):
    with pytest.raises(WattsplitError, match="Leave out `multiplier`"):
        wattsplit.split(wattsplit.read(WATTS), model, multiplier=40)
    with pytest.raises(TypeError, match="no option 'units'"):
        wattsplit.split(WATTS, model, units="W")


@pytest.mark.parametrize("zone", ["Europe/Berlin", None])
@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("2024-10-25", "2024-10-25"),
        ("2024-10-27", "2024-10-27"),  # 25 hours
        ("2024-10", "2024-10"),
        (None, "2024"),
        ("2024-10-28 06:10", None),
        ("2024-10-25 06:00", "2024-10-25 18:00"),
        ("2024-10-25", "2024-10-25 18"),
        ("2024-10-29", "2024-10-25"),
        ("2023", "2023"),
    ],
)
def test_a_range_covers_the_rows_that_pandas_takes(model, zone, start, end):
    watts = WATTS if zone else WATTS.tz_convert("UTC").tz_localize(None)
    result = wattsplit.split(pd.DataFrame({"mains": watts, "kiln": watts / 4}), model)
    rows = result["kiln"].loc[start:end]
    assert result.kwh_range("kiln", start, end) == pytest.approx((rows.sum() / 4000,) * 2)
    if len(rows):
        assert result.ranges(*rows.index[[0, -1]]).equals(result.ranges(start, end))


def test_a_date_is_a_whole_day_and_a_stamp_may_have_any_zone(model):
    result = wattsplit.split(WATTS, model)
    day = result.ranges("2024-10-25", "2024-10-25")
    assert result.ranges(date(2024, 10, 25), date(2024, 10, 25)).equals(day)
    assert result.ranges("2024-10-24 21:45:00.5Z", "2024-10-25 21:45Z").equals(day)


def test_a_tariff_may_be_a_price_or_a_path(model):
    result, path = wattsplit.split(WATTS, model), ROOT / "examples/tariffs/day-night.toml"
    cost = pytest.approx(0.3 * WATTS.sum() / 4000, abs=0.01)
    assert wattsplit.bill(result, 0.3).total == wattsplit.bill(result, price=0.3).total == cost
    assert wattsplit.bill(result, 0).total == 0
    assert wattsplit.what_if(result, 0.3).bill_before == cost
    assert wattsplit.what_if(result, price=0.3).bill_before == cost
    totals = {
        wattsplit.bill(result, t).total for t in (path, str(path), wattsplit.load_tariff(path))
    }
    assert len(totals) == 1
    flat = wattsplit.find_insights(result, wattsplit.Tariff.flat(0.3))
    assert wattsplit.find_insights(result, 0.3) == flat
    for wrong in (None, True, {"price": 0.3}, -1, [0.3, 0.4]):
        with pytest.raises(WattsplitError, match="one kWh"):
            wattsplit.bill(result, wrong)


@pytest.mark.parametrize("name", ["bill", "what_if", "find_insights", "find_changes"])
def test_readings_in_place_of_a_split_are_named(name):
    with pytest.raises(WattsplitError, match=r"`split` is a Series\. Give what `wattsplit\.split`"):
        getattr(wattsplit, name)(WATTS, 0.3)


def test_a_saving_finds_the_temperature_in_an_open_file_or_a_table():
    time = pd.date_range("2024-01-01", periods=120 * 24, freq="h", tz="UTC", name="time")
    cold = np.random.default_rng(0).uniform(-5, 15, 120).repeat(24)
    table = pd.DataFrame({"mains": 1500 - 60 * cold, "temperature": cold}, time)
    expected = wattsplit.compare(table, "2024-04-01")
    assert expected.weather is not None
    for meter, weather in (
        (io.StringIO(table.to_csv()), None),
        (table["mains"], pa.table(table[["temperature"]])),
    ):
        savings = wattsplit.compare(meter, "2024-04-01", weather=weather)
        assert savings.expected_kwh == pytest.approx(expected.expected_kwh)


def test_the_version_heads_the_changelog():
    newest = (ROOT / "CHANGELOG.md").read_text("utf-8").split("\n## ")[1].partition("\n")[0]
    assert wattsplit.__version__ == newest


def test_the_names_for_building_another_page_are_where_the_first_release_had_them():
    from wattsplit.report import bars, colours, render_page

    table = pd.DataFrame({"kiln": [1.0, 2.0]}, ["Jan", "Feb"])
    assert bars(table, colours(["kiln"]), "kWh")["data"][0]["type"] == "bar"
    assert "<html" in render_page("wattsplit.report", "shell.html", title="Mine")


def test_a_type_checker_catches_a_misspelt_name(tmp_path):
    pytest.importorskip("mypy")
    (user := tmp_path / "user.py").write_text(
        "import wattsplit\nwattsplit.split\nwattsplit.__version__\nwattsplit.spilt\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=skip", user, wattsplit.__file__]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    (error,) = [line for line in said.splitlines() if "error:" in line]
    assert 'no attribute "spilt"' in error


@pytest.mark.parametrize("name", wattsplit.__all__)
def test_a_public_name_describes_its_arguments_and_members(name):
    thing = getattr(wattsplit, name)
    if inspect.isfunction(thing) or name == "Stream":
        arguments = ["source", *ReadOptions.__annotations__] if name == "read" else None
        for argument in arguments or inspect.signature(thing).parameters:
            assert f"{argument}: " in thing.__doc__
        assert "Raises:" in thing.__doc__
    if inspect.isclass(thing):
        own = [c for c in thing.__mro__ if c.__module__.startswith("wattsplit")]
        members = [m for c in own for n, m in vars(c).items() if n[0] != "_" and "model_" not in n]
        assert [m for m in members if hasattr(m, "__get__") and not m.__doc__] == []
