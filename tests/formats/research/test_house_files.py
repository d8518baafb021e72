"""REDD and UK-DALE folders, and REFIT's files, made here in the published layouts."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit import WattsplitError
from wattsplit.appliances import standard_name
from wattsplit.formats import read_site
from wattsplit.formats.research import house as house_module
from wattsplit.formats.research.refit import appliances_of

START = 1_303_132_920
HOUR = np.arange(0, 3600, 6)


def house(folder, *channels):
    """Write a folder from (label, seconds, watts) for each channel."""
    folder.mkdir(parents=True)
    labels = [f"{number} {channel[0]}\n" for number, channel in enumerate(channels, 1)]
    (folder / "labels.dat").write_text("".join(labels))
    for number, (_, seconds, watts) in enumerate(channels, 1):
        rows = np.column_stack(np.broadcast_arrays(START + seconds, watts))
        np.savetxt(folder / f"channel_{number}.dat", rows, "%d %.2f")
    return folder


def redd(folder, watts=300):
    seconds = np.arange(3600)
    jumbled = np.random.default_rng(0).permutation(np.append(seconds, seconds[:50]))
    slow = np.cumsum(np.tile([3, 4], 520)) - 3
    return house(
        folder,
        ("mains", jumbled, watts),
        ("mains", seconds, 4000),
        ("washer_dryer", slow, 1500),
        ("refrigerator", slow[::-1], 180 * (slow[::-1] >= 1799)),
        ("washer_dryer", slow, 1200),
        ("dishwaser", slow[(slow < 1000) | (slow > 2000)], 20),
    )


def refit(path, issues=False, separator=",", seconds=HOUR):
    header = ["Time", "Unix", "Aggregate", *(f"Appliance{n}" for n in range(1, 10))]
    unix = START + seconds
    table = pd.DataFrame(
        dict(zip(header, [pd.to_datetime(unix, unit="s"), unix, 900, *range(1, 10)], strict=True))
    )
    (table.assign(Issues=1) if issues else table).to_csv(path, index=False, sep=separator)
    return path


def finding_names(readings):
    return {finding.name for finding in readings.findings}


def test_redd_adds_its_two_mains_and_the_channels_of_one_label(tmp_path):
    readings = wattsplit.read(redd(tmp_path / "house_1"))
    table = readings.table
    assert list(table) == ["mains", "washer_dryer", "fridge", "dishwasher"]
    assert (readings.step, len(table)) == (1, 3600)
    assert table.index[0].isoformat() == "2011-04-18T09:22:00-04:00"
    assert (table["mains"] == 4300).all()
    assert (table["washer_dryer"] == 2700).all()
    assert list(table["fridge"].iloc[[0, 1798, 1799, -1]]) == [0, 0, 180, 180]
    assert table["dishwasher"].iloc[1005:2000].isna().all()
    assert tmp_path / "house_1" / "channel_4.dat" in readings.sources


def test_one_leg_of_the_mains_alone_is_a_gap(tmp_path):
    short = HOUR[(HOUR < 1200) | (HOUR >= 2400)]
    folder = house(tmp_path / "house_1", ("mains", HOUR, 100), ("mains", short, 200))
    mains = wattsplit.read(folder).table["mains"]
    assert mains.iloc[200:400].isna().all()
    assert set(mains.dropna()) == {300}


def test_a_uk_dale_plug_is_off_while_its_socket_is(tmp_path):
    logger = HOUR[(HOUR < 2400) | (HOUR >= 3000)]
    boiling = np.r_[600:660:6, 690:720:6, 3300:3360:6]
    folder = house(
        tmp_path / "house_2",
        ("aggregate", logger, 3000),
        ("kettle", boiling, 2400),
        ("fridge_freezer", boiling, 90),
    )
    for other in ("mains.dat", "channel_2_button_press.dat"):
        (folder / other).write_text(f"{START} 1\n")
    readings = wattsplit.read(folder)
    kettle = readings.table["kettle"].to_numpy()
    assert (readings.zone, readings.step) == ("Europe/London", 6)
    assert np.isnan(kettle[:100]).all()  # not yet installed
    assert (kettle[100:120] == 2400).all()  # a lost packet is no switching
    assert (kettle[120:400] == 0).all()
    assert np.isnan(kettle[400:500]).all()  # the logger was down
    assert np.isnan(kettle[560:]).all()
    assert readings.table["fridge"].iloc[120:400].isna().all()
    assert "silence_is_off" in finding_names(readings)


def test_an_appliance_with_a_channel_missing_is_left_out_whole(tmp_path):
    folder = redd(tmp_path / "house_1")
    (folder / "channel_5.dat").unlink()
    readings = wattsplit.read(folder)
    assert readings.appliances == ["fridge", "dishwasher"]
    assert "no_readings" in finding_names(readings)


def test_a_house_too_large_to_hold_keeps_the_usual_appliances(tmp_path, monkeypatch):
    monkeypatch.setattr(house_module, "MAX_VALUES", 3 * len(HOUR))
    labels = ("aggregate", "iPad_charger", "kettle", "tv", "fridge")
    readings = wattsplit.read(house(tmp_path / "house_1", *((name, HOUR, 50) for name in labels)))
    assert readings.appliances == ["kettle", "fridge"]
    assert "too_many_values" in finding_names(readings)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("channel_2.dat", "", "channel_2.dat, the mains, is missing or empty"),
        ("channel_3.dat", f"{START} 5\n{START + 3} 5\n13031", "channel_3.dat .* cut off"),
        ("channel_3.dat", "<html> 404", "channel_3.dat cannot be opened"),
        ("labels.dat", "mains 1", 'has the line "mains 1"'),
        ("labels.dat", "3 oven", 'names no "mains" or "aggregate"'),
    ],
)
def test_a_damaged_folder_names_the_cause(tmp_path, name, content, message):
    folder = redd(tmp_path / "house_1")
    (folder / name).write_text(content)
    with pytest.raises(WattsplitError, match=message):
        wattsplit.read(folder)


def test_a_data_set_folder_asks_which_house(tmp_path):
    for number in (1, 2, 10):
        redd(tmp_path / f"house_{number}", watts=number)
    with pytest.raises(WattsplitError, match=r'3 houses: "1", "2", "10". Add meter='):
        wattsplit.read(tmp_path)
    with pytest.raises(WattsplitError, match='no one house "1,2"'):
        wattsplit.read(tmp_path, meter="1,2")
    assert wattsplit.read(tmp_path, meter="10").table["mains"].iloc[0] == 4010
    names = [site.name for site in read_site(tmp_path, meter="house_2, 1")]
    assert names == ["REDD house_2", "REDD house_1"]
    assert len(read_site(tmp_path, meter="all")) == 3


def test_both_refit_releases_read_alike_and_issues_is_no_column(tmp_path):
    first = wattsplit.read(refit(tmp_path / "House_1.csv"))
    assert first.zone == "Europe/London"
    assert first.table.index[0].timestamp() == START
    assert first.table.iloc[0].to_dict() == {
        "mains": 900,
        "fridge": 1,
        "freezer": 2 + 3,
        "dryer": 4,
        "washing_machine": 5,
        "dishwasher": 6,
        "computer": 7,
        "television": 8,
        "space_heater": 9,
    }
    later = refit(tmp_path / "CLEAN_House1.csv", issues=True)
    packed = tmp_path / "CLEAN_House1.csv.gz"
    packed.write_bytes(gzip.compress(later.read_bytes()))
    resaved = refit(tmp_path / "house 1.csv", issues=True, separator=";")
    resaved.write_text(resaved.read_text().lower(), encoding="utf-8-sig")
    for path in (later, packed, resaved):
        pd.testing.assert_frame_equal(wattsplit.read(path).table, first.table)


def test_refit_polled_in_bursts_is_put_on_its_nominal_step(tmp_path):
    bursts = np.cumsum(np.tile([2, 3, 13], 200))
    readings = wattsplit.read(
        refit(tmp_path / "House_2.csv", seconds=np.r_[bursts, bursts + 99_000])
    )
    assert [stretch.step for stretch in readings.stretches] == [8, 8]
    assert (readings.table[["mains", "kettle"]] == [900, 8]).all(axis=None)
    assert readings.import_kwh == pytest.approx(1.8, rel=0.01)


def test_a_renamed_refit_file_keeps_its_numbers_and_still_drops_issues(tmp_path):
    readings = wattsplit.read(refit(tmp_path / "data.csv", issues=True))
    assert readings.appliances == [f"Appliance{number}" for number in range(1, 10)]
    assert "unknown_house" in finding_names(readings)


def test_refit_houses_are_never_joined_into_one(tmp_path):
    paths = [refit(tmp_path / f"House_{number}.csv") for number in (2, 12)]
    with pytest.raises(WattsplitError, match="holds 2 houses"):
        wattsplit.read(tmp_path)
    with pytest.raises(WattsplitError, match="Give only one"):
        wattsplit.read(paths)
    assert wattsplit.read(tmp_path, meter="12").table["kettle"].iloc[0] == 4


def test_a_cut_off_refit_file_and_a_contrary_unit_are_refused(tmp_path):
    path = refit(tmp_path / "House_2.csv")
    with pytest.raises(WattsplitError, match="in watts"):
        wattsplit.read(path, unit="kW")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(WattsplitError, match="cut off"):
        wattsplit.read(path)


def test_every_refit_house_has_nine_columns():
    houses = {number: appliances_of(f"House_{number}.csv") for number in range(1, 23)}
    assert [number for number, names in houses.items() if names is None] == [14, 22]
    assert {len(names) for names in houses.values() if names} == {9}


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("dish washer", "dishwasher"),
        ("Fridge-Freezer", "fridge"),
        ("electric_heat", "space_heater"),
        ("gas_oven", "gas_oven"),
        ("gigE_&_USBhub", "gige_usbhub"),
        ("washing_machine_microwave_breadmaker", "washing_machine_microwave_breadmaker"),
        ("other", "other_load"),
        ("???", "unknown"),
    ],
)
def test_labels_map_to_one_vocabulary(label, name):
    assert standard_name(label) == name


def test_a_users_own_names_are_never_changed(tmp_path):
    time = pd.to_datetime(START + HOUR, unit="s", utc=True)
    table = pd.DataFrame({"time": time, "mains": 900.0, "refrigerator": 90.0, "dish_washer": 5.0})
    table.to_csv(tmp_path / "House_2.csv", index=False)
    assert wattsplit.read(tmp_path / "House_2.csv").appliances == ["refrigerator", "dish_washer"]


def test_real_refit_files_keep_their_energy(data_dir):
    paths = sorted((data_dir / "dataset-layouts" / "refit").glob("House_*.csv"))
    assert paths
    for path in paths:
        raw = pd.read_csv(path)
        waits = raw["Unix"].diff().shift(-1)
        mean = np.average(raw["Aggregate"][waits <= 30], weights=waits[waits <= 30])
        assert wattsplit.read(path).table["mains"].mean() == pytest.approx(mean, rel=0.03), path


@pytest.mark.parametrize("number", range(1, 7))
def test_real_redd_labels_give_the_usual_names(data_dir, tmp_path, number):
    labels = data_dir / "dataset-layouts" / "redd" / f"house_{number}" / "labels.dat"
    folder = house(tmp_path / "house", *[("", HOUR[:20], 100)] * 26)
    shutil.copyfile(labels, folder / "labels.dat")
    usual = pd.read_parquet(data_dir / "sites" / f"redd_{number}.parquet").columns.drop("time")
    assert set(usual) <= set(wattsplit.read(folder).table)
