import datetime
import os
import pickle
import sys

import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wattsplit
from wattsplit import WattsplitError
from wattsplit.formats import read_site
from wattsplit.formats.research.plain_pickle import plain_data

START = 1_380_000_000
ROWS = 300
ACTIVE, APPARENT = ("power", "active"), ("power", "apparent")
SITE = {"site_meter": True, "device_model": "clamp"}
TABLE = "building1/elec/meter1/table"


class MakesFolder:
    """Unpickling it makes a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def pickled(value):
    return np.bytes_(pickle.dumps(value, 0))


def write(path, meters, appliances, number=1, unit="ns", data_set=None, **about):
    """Add a building, as pandas and PyTables lay it out. A meter is (metadata, columns)."""
    with h5py.File(path, "a") as file:
        file.attrs["metadata"] = pickled({"name": data_set, "timezone": "Asia/Kolkata"})
        group = file.create_group(f"building{number}")
        described = {n: metadata for n, (metadata, _) in enumerate(meters, 1)}
        kinds = [
            {"type": kind, "original_name": original, "meters": on}
            for kind, original, on in appliances
        ]
        group.attrs["metadata"] = pickled({"elec_meters": described, "appliances": kinds, **about})
        for n, (_, columns) in enumerate(meters, 1):
            rows = np.zeros(ROWS, [("index", "<i8"), ("values_block_0", "<f4", (len(columns),))])
            seconds = (START + 10 * np.arange(ROWS)).astype("datetime64[s]")
            rows["index"] = seconds.astype(f"datetime64[{unit}]").astype(np.int64)
            rows["values_block_0"] = list(columns.values())
            table = group.create_dataset(f"elec/meter{n}/table", data=rows, **hdf5plugin.Blosc())
            table.attrs["index_kind"] = np.bytes_(f"datetime64[{unit}]".removesuffix("[ns]"))
            table.attrs["values_block_0_kind"] = pickled(list(columns))
    return path


def simple(path, watts=500, **options):
    meters = [(SITE, {ACTIVE: watts}), ({}, {ACTIVE: 80})]
    return write(path, meters, [("fridge freezer", "Big one", [2])], **options)


@pytest.mark.parametrize("unit", ["ns", "us"])
def test_phases_add_up_and_nothing_counts_twice(tmp_path, unit):
    phase = {APPARENT: 700, ACTIVE: 600, ("power", "reactive"): 50, ("voltage", ""): 230}
    meters = [
        (SITE, phase),
        (SITE, phase),
        (SITE | {"device_model": "sound card"}, {ACTIVE: 1200}),
        ({}, {ACTIVE: 100}),
        ({}, {APPARENT: 150}),
        ({}, {ACTIVE: 60}),
        ({"submeter_of": 6}, {ACTIVE: 20}),
        ({}, {ACTIVE: 9}),
        ({}, {ACTIVE: 3}),
    ]
    appliances = [
        ("electric oven", "", [4, 5]),
        ("light", "", [6]),
        ("light", "", [7]),
        ("kettle", "", [8]),
        ("toaster", "", [8]),
        ("drill", "", [0]),
    ]
    readings = wattsplit.read(write(tmp_path / "a.h5", meters, appliances, unit=unit))
    assert (readings.zone, readings.step, len(readings.table)) == ("Asia/Kolkata", 10, ROWS)
    assert readings.table.index[0].timestamp() == START
    assert readings.table.mean().to_dict() == {
        "mains": 1200,
        "mains_reactive": 100,
        "voltage": 230,
        "oven": 250,
        "lighting": 60,
        "kettle_and_toaster": 9,
        "meter_9": 3,
    }


def test_uk_dale_and_refit_are_named_as_in_their_own_files(tmp_path):
    meters = [(SITE | {"disabled": True}, {APPARENT: 500}), ({}, {ACTIVE: 5}), (SITE, {ACTIVE: 1})]
    path = write(tmp_path / "a.h5", meters, [("oven", "gas_oven", [2])], data_set="UK-DALE")
    assert wattsplit.read(path).table.mean().to_dict() == {"mains": 500, "gas_oven": 5}
    path = simple(tmp_path / "b.h5", data_set="REFIT", original_name="House3")
    assert wattsplit.read(path).appliances == ["toaster"]


def test_meter_chooses_the_building(tmp_path):
    path = tmp_path / "set.h5"
    for number in (1, 2, 10):
        simple(path, watts=100 * number, number=number)
    with pytest.raises(WattsplitError, match=r'"1", "2", "10". Add meter="1"'):
        wattsplit.read(path)
    with pytest.raises(WattsplitError, match='no one house "3"'):
        wattsplit.read(path, meter="3")
    assert wattsplit.read(path, meter="building10", tz="UTC").table["mains"].mean() == 1000
    assert [site.table["mains"].mean() for site in read_site(path, meter="2,1")] == [200, 100]


def test_a_pickle_is_never_executed(tmp_path):
    trap = MakesFolder(tmp_path / "executed")
    path = simple(tmp_path / "a.h5", trap=trap, built=datetime.date(1905, 1, 1))
    assert wattsplit.read(path).appliances == ["fridge"]
    assert not trap.path.exists()
    pickle.loads(pickled(trap))
    assert trap.path.exists()


@pytest.mark.parametrize("how", ["link", "linked group", "storage", "virtual"])
def test_no_other_file_is_read(tmp_path, how):
    path, other = simple(tmp_path / "a.h5"), str(simple(tmp_path / "other.h5"))
    place = "building1/elec" if how == "linked group" else TABLE
    with h5py.File(path, "a") as file:
        dtype, attributes = file[TABLE].dtype, dict(file[TABLE].attrs)
        del file[place]
        if how == "storage":
            external = [(other, 0, h5py.h5f.UNLIMITED)]
            file.create_dataset(place, (9,), dtype, external=external).attrs.update(attributes)
        elif how == "virtual":
            layout = h5py.VirtualLayout((ROWS,), dtype)
            layout[:] = h5py.VirtualSource(other, TABLE, (ROWS,))
            file.create_virtual_dataset(place, layout).attrs.update(attributes)
        else:
            file[place] = h5py.ExternalLink(other, place)
    with pytest.raises(WattsplitError, match="points to data elsewhere"):
        wattsplit.read(path)


def test_a_small_file_that_claims_a_huge_table_is_refused(tmp_path):
    path = simple(tmp_path / "a.h5")
    with h5py.File(path, "a") as file:
        dtype = file[TABLE].dtype
        del file[TABLE]
        file.create_dataset(TABLE, (90_000_000,), dtype, chunks=(4096,))
    with pytest.raises(WattsplitError, match="more than the limit"):
        wattsplit.read(path)


def test_other_bad_files_get_one_line(tmp_path):
    path = simple(tmp_path / "a.h5")
    with h5py.File(path, "a") as file:
        file["building1"].attrs["metadata"] = np.bytes_(b"(dp0\nVelec")
    with pytest.raises(WattsplitError, match="damaged"):
        wattsplit.read(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(WattsplitError, match="cut off"):
        wattsplit.read(path)
    h5py.File(path, "w").close()
    with pytest.raises(WattsplitError, match="not NILMTK's"):
        wattsplit.read(path)
    with pytest.raises(WattsplitError, match="site meter"):
        wattsplit.read(write(path, [({}, {ACTIVE: 5})], []))


def test_without_h5py_the_message_names_the_extra(tmp_path, monkeypatch):
    path = simple(tmp_path / "a.h5")
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(WattsplitError, match=r'pip install "\.\[research\]"'):
        wattsplit.read(path)


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
keys = st.text() | st.integers(-99, 99)
plain = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner))


@given(plain, st.integers(0, pickle.HIGHEST_PROTOCOL))
def test_plain_data_comes_back_as_it_was(value, protocol):
    assert plain_data(pickle.dumps([value, value], protocol)) == [value, value]


def test_python_2_text_and_shared_parts_are_understood():
    assert plain_data(b"(dp1\nS'a'\np2\n(lp3\nI01\naL5L\nasVb\ng3\ns.") == {
        "a": [True, 5],
        "b": [True, 5],
    }


@given(st.integers(0, 200), st.binary(max_size=3))
def test_a_spoilt_pickle_gives_plain_data_or_a_value_error(at, patch):
    whole = pickle.dumps({"meters": [1, (2, 3)], 4: {"on": True, "day": datetime.date.min}}, 0)
    try:
        value = plain_data(whole[:at] + patch + whole[at + len(patch) + 1 :])
    except ValueError:
        value = None
    assert isinstance(value, dict | list | str | int | float | None)


def test_nilmtks_own_conversion_reads_like_the_file_that_it_was_made_from(data_dir):
    layouts = data_dir / "dataset-layouts"
    converted = wattsplit.read(layouts / "nilmtk" / "refit_sample.h5", meter="2").table
    original = wattsplit.read(layouts / "refit" / "House_2.csv").table
    pd.testing.assert_frame_equal(converted, original)
    # NILMTK's means are of the rows; ours are over time.
    assert converted["mains"].mean() == pytest.approx(270.787, rel=0.03)
    assert converted["kettle"].mean() == pytest.approx(18.920, rel=0.1)
