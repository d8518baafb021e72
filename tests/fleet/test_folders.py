"""A folder with a file for each meter."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit import WattsplitError
from wattsplit.insight import Tariff, bill


def kwh(table):
    return table["mains"].sum() / 2000


def written(out):
    return {file: file.stat().st_mtime_ns for file in (out / "watts").rglob("*.parquet")}


@pytest.fixture
def three(source, home):
    for seed, name in enumerate("abc"):
        home(seed).to_csv(source / f"{name}.csv", index=False)
    return {name: kwh(home(seed)) for seed, name in enumerate("abc")}


def test_each_meter_gets_what_split_gives_it(run, source, out, home, model, failed_in):
    home(0).to_csv(source / "a.csv", index=False)
    home(1, "15min").to_parquet(source / "b.parquet")
    home(2, "1h").drop([30, 31]).to_csv(source / "c.csv.gz", index=False)
    tariffs = [Tariff.flat(0.3), 0.2]
    fleet = run(tariffs=tariffs)
    summary, watts = pd.read_parquet(out / "summary.parquet"), pd.read_parquet(out / "watts")
    meters = pd.read_parquet(out / "meters.parquet").set_index("meter")
    assert (fleet.meters, fleet.failed, len(failed_in(out))) == (3, 0, 0)
    for name, file in zip("abc", sorted(source.iterdir()), strict=True):
        alone = wattsplit.split(file, model)
        rows = summary[summary["meter"] == name].set_index("appliance")
        for column in ("kwh", "kwh_low", "kwh_high", "found"):
            assert rows[column].to_dict() == alone.energy[column].to_dict()
        assert rows["cost"].to_dict() == bill(alone, tariffs[0]).parts["cost"].to_dict()
        assert list(meters.loc[name, "bills"]) == [bill(alone, each).total for each in tariffs]
        own = watts[watts["meter"] == name].set_index("time")
        np.testing.assert_array_equal(own[alone.table.columns], alone.table)
        assert own.index.equals(alone.table.index.tz_convert("UTC"))
        assert len(pd.read_parquet(out / meters.loc[name, "file"])) == len(own)
    assert fleet.energy["cost"].sum() == pytest.approx(summary["cost"].sum())


def test_measured_parts_are_marked_and_fit_one_table(run, source, out, home):
    plain, wired = home(0), home(1)
    loads = {"Wallbox": 3000.0, "Shed plug": 200.0, "Circuit 7": 700.0, "Sauna": 900.0}
    for seed, (name, watts) in enumerate(loads.items()):
        wired[name] = watts * (np.random.default_rng(seed).random(len(wired)) < 0.3)
        wired["mains"] += wired[name]
    plain.to_csv(source / "plain.csv", index=False)
    wired.to_csv(source / "wired.csv", index=False)
    fleet = run(circuits={"Circuit 7": "controlled load"})
    summary = pd.read_parquet(out / "summary.parquet").set_index(["meter", "appliance"])
    measured = summary.query("source == 'measured'").loc["wired", "kwh"]
    assert {*measured.index} == {"ev", "Shed plug", "controlled_load", "Sauna"}
    assert summary.loc[("plain", "ev"), "source"] == "estimated"
    lumped = fleet.energy.loc["other_circuits"]
    assert lumped["kwh"] == pytest.approx(measured[["Shed plug", "Sauna"]].sum())
    assert (lumped["found"], fleet.energy["measured"]["ev"]) == (1, 1)
    watts = pd.read_parquet(out / "watts").drop(columns=["meter", "time", "shard"])
    np.testing.assert_allclose(watts.drop(columns="mains").sum(axis=1), watts["mains"], atol=0.1)
    assert "Of those, measured" in (out / "report.html").read_text("utf-8")
    assert run(circuits={"Circuit 7": "controlled load"}).unchanged == 2
    again = run(mains_only=True)
    assert (again.unchanged, again.energy["measured"].sum()) == (0, 0)


def test_bad_meters_stop_nobody(run, source, out, three, home, kwh_of, failed_in):
    (source / "empty.csv").touch()
    (source / "torn.parquet").write_bytes(home(0).to_parquet()[:500])
    home(0).head(3).to_csv(source / "short.csv", index=False)
    home(0).rename(columns={"mains": "value"}).to_csv(source / "unitless.csv", index=False)
    (source / "dangling.csv").symlink_to(source / "nowhere")
    os.mkfifo(source / "pipe.parquet")
    for clutter in ("README.md", ".DS_Store", "_SUCCESS"):
        (source / clutter).write_text("not a meter")
    fleet = run()
    reasons = failed_in(out).set_index("meter")["reason"]
    assert kwh_of(out) == three
    assert list(reasons.index) == ["dangling", "empty", "pipe", "short", "torn", "unitless"]
    assert fleet.failed == 6
    assert "unit=" in reasons["unitless"]
    assert "too short" in reasons["short"]
    assert "damaged" in reasons["torn"]


def test_names_stay_text(run, source, out, home, kwh_of, failed_in):
    names = ["007", "7", "1e3", "a[1]*", "A b", "a b", "=1+1", "Zähler 電", "a.b", "x" * 240, "%2F"]
    names += ["meter=1", "line\nbreak", "<img src=x onerror=alert(1)>", "None", "_x"]
    for seed, name in enumerate(names):
        home(seed).to_parquet(source / f"{name}.parquet")
    (source / os.fsdecode(b"caf\xe9.csv")).write_text(home(99).to_csv(index=False))
    for bad in (b"=cmd().csv", b"0012.csv", b"\xff.csv"):
        (source / os.fsdecode(bad)).write_text("nothing")
    run()
    expected = {name: kwh(home(seed)) for seed, name in enumerate(names)}
    assert kwh_of(out) == expected | {"caf\\xe9": kwh(home(99))}
    assert list(failed_in(out)["meter"]) == ["0012", "'=cmd()", "\\xff"]
    assert list(failed_in(out)["file"]) == ["0012.csv", "'=cmd().csv", "\\xff.csv"]
    assert not failed_in(out)["reason"][1].startswith("=")
    page = (out / "report.html").read_text("utf-8")
    assert "&lt;img src=x" in page
    assert "<img src=x" not in page


def test_files_with_one_stem_are_one_meter(run, source, out, home, kwh_of, failed_in):
    home(0)[:72].to_csv(source / "joined.csv", index=False)
    home(0)[72:].to_parquet(source / "joined.parquet", index=False)
    home(1).to_csv(source / "clash.csv", index=False)
    home(2).to_parquet(source / "clash.parquet")
    run()
    assert kwh_of(out) == {"joined": kwh(home(0))}
    assert failed_in(out)[["meter", "file"]].values.tolist() == [
        ["clash", "clash.csv; clash.parquet"]
    ]


def test_subfolders(run, source, out, home, kwh_of):
    files = ["north/1.csv", "south/1.csv", "site/mains.csv", "site/fridge.csv"]
    for seed, name in enumerate(files):
        (source / name).parent.mkdir(exist_ok=True)
        home(seed).to_csv(source / name, index=False)
    (source / "north" / "loop").symlink_to(source)
    run()
    assert kwh_of(out) == {"north/1": kwh(home(0)), "south/1": kwh(home(1)), "site": kwh(home(2))}


def test_every_file_is_split_or_failed_or_listed_as_passed_over(
    run, source, out, home, kwh_of, failed_in
):
    meters = ["east/Mains Road 4", "east/Mill Lane 1", "_north/1", "_7", "site/mains_power_2024"]
    others = ["site/fridge.csv", ".old/1.csv", "bill.pdf", "_SUCCESS", "_temporary/0/1.csv"]
    for name in [*(f"{meter}.csv" for meter in meters), *others]:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        home(0).to_csv(source / name, index=False)
    (source / "notes.txt").write_text("nothing")
    home(0).assign(meter="x")[:0].to_parquet(source / "none.parquet")
    assert run().passed_over == 6
    assert kwh_of(out) == dict.fromkeys([*meters[:-1], "site"], kwh(home(0)))
    assert list(failed_in(out)["file"]) == ["notes.txt"]
    reasons = pd.read_csv(out / "passed_over.csv", index_col="file")["reason"]
    assert sorted(reasons.index) == sorted([*others, "none.parquet"])
    assert "site/mains_power_2024.csv" in reasons["site/fridge.csv"]


def test_reading_options_reach_every_meter(run, source, out, home, kwh_of):
    table = home(0, zone=None).rename(columns={"mains": "value"})
    table.to_csv(source / "a.csv", index=False, date_format="%d/%m/%Y %H:%M")
    run(unit="Wh", tz="Asia/Tokyo", date_order="dmy")
    assert kwh_of(out) == {"a": table["value"].sum() / 1000}
    assert pd.read_parquet(out / "meters.parquet")["start"][0] == "2024-01-08T00:00:00+09:00"


def test_a_rerun_does_only_what_is_missing_or_changed(run, source, out, three, home, kwh_of):
    first = run()
    before, summary = written(out), pd.read_parquet(out / "summary.parquet")
    (source / "a.csv").touch()
    again = run()
    assert (again.unchanged, written(out)) == (3, before)
    pd.testing.assert_frame_equal(pd.read_parquet(out / "summary.parquet"), summary)
    pd.testing.assert_frame_equal(again.load, first.load)

    changed, stat = (
        home(1).assign(mains=lambda t: t["mains"][::-1].to_numpy()),
        (source / "b.csv").stat(),
    )
    changed.loc[0, "mains"] += 1
    changed.to_csv(source / "b.csv", index=False)
    os.utime(source / "b.csv", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert (source / "b.csv").stat().st_size == stat.st_size
    (source / "c.csv").rename(source / "d.csv")
    fleet = run()
    assert (fleet.meters, fleet.unchanged, fleet.removed) == (3, 1, 1)
    assert kwh_of(out) == {"a": three["a"], "b": three["b"] + 1 / 2000, "d": three["c"]}

    lost, torn, _ = written(out)
    lost.unlink()
    torn.write_bytes(torn.read_bytes()[:-20])
    assert run().unchanged == 1
    assert kwh_of(out) == {"a": three["a"], "b": three["b"] + 1 / 2000, "d": three["c"]}


def test_the_result_of_a_meter_that_breaks_or_is_gone_is_set_aside_until_it_is_back(
    run, source, out, three, kwh_of, failed_in
):
    run()
    good = {file: file.read_bytes() for file in (source / "b.csv", source / "c.csv")}
    (source / "b.csv").write_text("gone wrong")
    (source / "c.csv").unlink()
    for removed in (2, 0):
        fleet = run()
        assert (fleet.failed, fleet.removed, kwh_of(out)) == (1, removed, {"a": three["a"]})
        aside = pd.read_parquet(out / "removed").groupby("meter")["mains"].sum() / 2000
        assert aside.to_dict() == pytest.approx({"b": three["b"], "c": three["c"]})
    for file, content in good.items():
        file.write_bytes(content)
    assert (run().unchanged, len(failed_in(out))) == (3, 0)
    assert kwh_of(out) == three
    assert not list((out / "removed").rglob("*.parquet"))


def test_other_settings_redo_everything(run, out, three, rule_model):
    other = rule_model(lambda inputs: [inputs[0] / 2], {"kiln": "load"}, step=1800)
    settings = {}
    run()
    for more in (
        {"tariffs": [Tariff.flat(0.3)]},
        {"tariffs": [Tariff.flat(0.4)]},
        {"has_not": ["ev"]},
        {"tz": "Europe/Berlin"},
        {"model": other, "has_not": []},
    ):
        settings |= more
        assert run(**settings).unchanged == 0
    assert run(**settings).unchanged == 3
    summary = pd.read_parquet(out / "summary.parquet")
    assert set(summary["appliance"]) == {"kiln", "other"}
    assert summary["cost"].sum() == pytest.approx(0.4 * sum(three.values()), abs=0.02)


def test_another_input_is_refused(run, source, out, three, home, tmp_path, kwh_of):
    (other := tmp_path / "other").mkdir()
    (other / "a.csv").write_text("nothing")
    run(source=other)  # it left no results to protect
    run()
    home(9).to_csv(other / "a.csv", index=False)
    for given in (other, source / "a.csv"):
        with pytest.raises(WattsplitError, match="results of another input"):
            run(source=given)
    assert kwh_of(out) == three


def test_what_was_moved_is_not_redone(run, source, out, three, tmp_path):
    run()
    (tmp_path / "new").mkdir()
    source, out = (shutil.move(folder, tmp_path / "new" / folder.name) for folder in (source, out))
    assert run(source=source, out=out).unchanged == 3
    out = shutil.move(out, tmp_path / "results")
    assert run(source=f"file://{source}/", out=out).unchanged == 3
    (out / ".wattsplit-fleet" / "input").unlink()
    assert run(source=shutil.move(source, tmp_path / "moved"), out=out).unchanged == 3


def test_output_inside_the_input(run, source, three, kwh_of):
    for name in ("results", "results", "more/results"):
        fleet = run(out=source / name)
        assert (fleet.failed, kwh_of(source / name)) == (0, three)


def test_other_files_in_the_output_are_kept(run, source, out, three):
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    run()
    result = next((out / "watts").rglob("c-*.parquet"))
    copy = shutil.copy(result, result.with_name("my copy.parquet"))
    (source / "c.csv").unlink()
    run()
    assert (result.exists(), copy.exists(), (out / "notes.txt").read_text()) == (
        False,
        True,
        "mine",
    )


@pytest.mark.parametrize(
    ("own", "given", "message"),
    [
        ("out/summary.parquet", {}, "no fleet run wrote"),
        ("out/watts/a.csv", {}, "no fleet run wrote"),
        ("out/removed/a.csv", {}, "no fleet run wrote"),
        ("out", {}, "is a file"),
        ("in/north/a.csv", {"out": "in/north"}, "holds files of the input"),
        ("in/d.csv", {"out": "in"}, "folder of its own"),
        ("out/watts/a.csv", {"source": "out/watts"}, "folder of its own"),
        ("empty/README.md", {"source": "empty"}, "no meter files"),
        ("in/d.csv", {"source": "missing"}, "not there"),
    ],
)
def test_what_would_lose_a_file_is_refused(run, three, tmp_path, own, given, message):
    (tmp_path / own).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / own).write_text("mine")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(WattsplitError, match=message):
        run(**{name: tmp_path / path for name, path in given.items()})
    assert (set(tmp_path.rglob("*")), (tmp_path / own).read_text()) == (before, "mine")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"unit": "litres"}, "no unit"),
        ({"has": ["sauna"]}, "sauna"),
        ({"workers": 2}, "`workers`"),
        ({"meter_column": "mpan"}, "`meter_column`"),
        ({"source": "nonsense://bucket"}, "cannot open"),
    ],
)
def test_a_wrong_option_costs_no_results(run, out, three, kwh_of, given, message):
    run()
    with pytest.raises(WattsplitError, match=message):
        run(**given)
    assert kwh_of(out) == three


def test_when_every_meter_fails(run, source, out):
    (source / "a.csv").write_text("nothing")
    assert run().to_dict()["peak"] is None
    assert pd.read_parquet(out / "summary.parquet").empty
    assert "No meter could be split" in (out / "report.html").read_text("utf-8")
