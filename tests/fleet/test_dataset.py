"""Parquet data sets with a meter column."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from wattsplit.fleet import dataset
from wattsplit.fleet.store import Store
from wattsplit.insight import Tariff

NAMES = ["007", "7", "a/../b", "Zähler=1", "x y"]


@pytest.fixture
def rows(home):
    return pd.concat([home(seed).assign(meter=name) for seed, name in enumerate(NAMES)])


def kwh(rows):
    return (rows.groupby("meter")["mains"].sum() / 2000).to_dict()


def by_day(rows, folder):
    for day, some in rows.sort_values("time").groupby(lambda row: row // 48):
        some.reset_index(drop=True).to_parquet(folder / f"day-{day}.parquet", index=True)


def hive(*keys):
    def write(rows, folder):
        rows = rows.assign(date=rows["time"].dt.strftime("%Y-%m-%d"), year=2024)
        rows = rows[["time", "mains", *{"meter", *keys}]]
        rows.to_parquet(folder, partition_cols=list(keys), index=False)

    return write


def mixed(rows, folder):
    """Files of different columns, types and zones, one of them with no suffix."""
    rows.loc[rows.index < 48].astype({"meter": "category"}).to_parquet(folder / "part-0")
    rest = rows.loc[rows.index >= 48].rename(columns={"meter": "Meter ID"})
    rest = rest.assign(kwh=rest.pop("mains") / 2000, time=rest["time"].dt.tz_convert("UTC"))
    rest.set_index(["Meter ID", "time"]).to_parquet(folder / "part-1.parquet")


def as_tools_write(rows, folder):
    """A column of row numbers, a part with no rows, and a marker."""
    rows = rows.rename(columns={"mains": "kwh"}).rename_axis("__null_dask_index__")
    rows = rows.assign(kwh=rows["kwh"] / 2000)
    rows.to_parquet(folder / "part.0.parquet")
    pq.ParquetWriter(folder / "part.1.parquet", pa.Schema.from_pandas(rows)).close()
    (folder / "_SUCCESS").touch()


@pytest.mark.parametrize(
    "write",
    [
        lambda rows, to: rows.sample(frac=1, random_state=0).to_parquet(to / "all.parquet"),
        by_day,
        hive("meter"),
        hive("date"),
        hive("year", "meter", "date"),
        mixed,
        as_tools_write,
    ],
    ids=["shuffled", "by day", "hive meter", "hive date", "hive all", "mixed", "tools"],
)
def test_every_layout_gives_the_same(run, source, out, rows, kwh_of, write):
    write(rows, source)
    fleet = run()
    assert fleet.first_failures == []
    assert kwh_of(out) == kwh(rows)
    assert run().unchanged == len(NAMES)


def test_one_file_with_numbers_for_names(run, source, out, rows, kwh_of, failed_in):
    rows["customer"] = rows.pop("meter").map({name: 10**17 + n for n, name in enumerate(NAMES)})
    rows.to_parquet(source / "all.parquet", index=False)
    run(source=source / "all.parquet")
    assert "`meter_column`" in failed_in(out)["reason"][0]
    run(source=source / "all.parquet", meter_column="customer")
    assert kwh_of(out) == kwh(rows.assign(meter=rows["customer"].astype(str)))


@pytest.mark.parametrize("write", [by_day, hive("meter")])
def test_the_meter_option_picks_one(run, source, out, rows, kwh_of, write):
    write(rows, source)
    run(meter="007")
    assert kwh_of(out) == {"007": kwh(rows)["007"]}


def test_a_rewritten_data_set_redoes_only_the_meters_that_differ(run, source, out, rows, kwh_of):
    by_day(rows, source)
    run()
    rows = rows[rows["meter"] != "7"].copy()
    rows.loc[(rows["meter"] == "007") & (rows.index == 100), "mains"] += 500
    by_day(rows, source)
    fleet = run()
    assert (fleet.meters, fleet.unchanged, fleet.removed) == (4, 3, 1)
    assert kwh_of(out) == kwh(rows)
    (source / "day-2.parquet").unlink()
    assert run(accept_missing=True).unchanged == 0
    assert kwh_of(out) == kwh(rows[rows.index < 96])
    assert len(list((out / ".wattsplit-fleet" / "rows").iterdir())) == 1


def by_meter(rows, folder):
    for number, (_, some) in enumerate(rows.groupby("meter")):
        some.to_parquet(folder / f"part-{number}.parquet")


@pytest.mark.parametrize(
    ("write", "lose", "hit"),
    [
        (by_day, Path.unlink, 5),
        (by_day, lambda file: file.write_bytes(file.read_bytes()[:900]), 5),
        (hive("meter", "date"), Path.unlink, 1),
        (by_meter, Path.unlink, 1),
    ],
    ids=["a day", "a torn day", "a partition", "a meter's part"],
)
def test_a_lost_file_costs_no_results_until_that_is_accepted(
    run, source, out, rows, kwh_of, failed_in, write, lose, hit
):
    write(rows, source)
    bills = run(tariffs=(tariffs := [Tariff.flat(0.3)])).to_dict()["bills"]
    lose(file := sorted(source.rglob("*.parquet"))[-1])
    for _ in range(2):
        fleet = run(tariffs=tariffs)
        assert (fleet.kept, fleet.to_dict()["bills"], kwh_of(out)) == (hit, bills, kwh(rows))
        told = failed_in(out).query("reason.str.contains('accept_missing')")
        assert list(told["file"]) == [file.relative_to(source).as_posix()] * hit
    other = run()  # the earlier results do not fit these settings, and are set aside
    assert (other.meters, other.removed) == (5 - hit, hit)
    accepted = run(accept_missing=True)
    assert 0 < accepted.net_kwh < 0.95 * sum(kwh(rows).values())
    assert run().unchanged == accepted.meters


def test_files_that_are_only_renamed_lose_nothing(run, source, out, rows, kwh_of):
    by_day(rows, source)
    run()
    (source / "day-0.parquet").rename(source / "first.parquet")
    assert (run().failed, kwh_of(out)) == (0, kwh(rows))


def test_rows_that_are_lost_are_reported_on_every_run(run, source, out, rows, kwh_of, failed_in):
    rows.assign(meter=rows["meter"].replace({"7": None, "x y": ""})).to_parquet(
        source / "a.parquet"
    )
    content = rows.assign(meter="hidden").to_parquet()
    (source / "b.parquet").write_bytes(content[:4] + bytes(300) + content[304:])
    for _ in range(2):
        assert run().failed == 2
        nameless, damaged = failed_in(out).sort_values("file")["reason"]
        assert nameless.startswith('288 rows have no "meter"')
        assert "b.parquet cannot be opened" in damaged
        assert kwh_of(out) == kwh(rows[~rows["meter"].isin(["7", "x y"])])


def test_a_damaged_partition_fails_its_meter_alone(run, source, out, rows, kwh_of, failed_in):
    hive("meter", "date")(rows, source)
    next((source / "meter=007").rglob("*.parquet")).write_bytes(b"PAR1")
    run()
    assert list(failed_in(out)["meter"]) == ["007"]
    assert kwh_of(out) == kwh(rows[rows["meter"] != "007"])


def test_a_wall_clock_keeps_its_repeated_hour(run, source, out, home, kwh_of):
    rows = pd.concat([home(n, start="2023-10-28").assign(meter=f"m{n}") for n in range(2)])
    rows = rows.sort_index(kind="stable").assign(time=lambda t: t["time"].dt.tz_localize(None))
    rows.to_parquet(source / "all.parquet", index=False)
    run()
    assert kwh_of(out) == kwh(rows)


def test_chunks_are_bounded_and_hold_every_row_once(source, rows, monkeypatch):
    monkeypatch.setattr(dataset, "CHUNK_ROWS", 200)
    table = pa.Table.from_pandas(rows, preserve_index=False)
    pq.write_table(table, source / "large.parquet", row_group_size=70)
    for number in range(5):
        pq.write_table(table[:60], source / f"small-{number}.parquet")
    store = Store.at(source)
    chunks = list(dataset.in_chunks(dataset.survey(store, None, sorted(store.files()))))
    groups = [(piece.file.path, n) for chunk in chunks for piece in chunk for n in piece.groups]
    assert [sum(piece.rows for piece in chunk) for chunk in chunks] == [*[140] * 4, 160, 180, 120]
    assert len(groups) == len(set(groups)) == 11 + 5
