"""Files of one site join, add up or pair up; anything else is asked about."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError, read
from wattsplit.formats import read_site

TIME = pd.date_range("2024-06-13", periods=192, freq="15min", tz="Europe/Paris", name="Time")
A, B = (pd.Series(kwh, TIME) for kwh in np.random.default_rng(0).integers(1, 900, (2, 192)) / 1000)


@pytest.fixture
def save(tmp_path):
    def write(name, values, header="kWh"):
        values.rename(header).to_csv(tmp_path / name)
        return tmp_path / name

    return write


def assert_mains(readings, kwh):
    np.testing.assert_allclose(readings.table["mains"], kwh * 4000, atol=1e-6)


@pytest.mark.parametrize("overlap", [0, 1, 60])
@pytest.mark.parametrize("second", ["kWh", "Power (W)"])
def test_files_of_different_times_join(save, overlap, second):
    later = A[96 - overlap :] * (1 if second == "kWh" else 4000)
    files = [save("export (1).csv", later, second), save("usage.csv", A[:96])]
    readings = read(files)
    assert_mains(readings, A)
    assert readings.import_kwh == pytest.approx(A.sum())
    assert readings.sources == tuple(files)


def test_a_counter_runs_on_from_one_file_to_the_next(save):
    total = A.cumsum() + 700
    assert_mains(read([save("a.csv", total[:96]), save("b.csv", total[96:])]), A[1:])


def test_the_finer_of_two_copies_is_kept(save):
    readings = read([save("hours.csv", A.resample("h").sum()), save("quarters.csv", A[50:150])])
    assert [stretch.step for stretch in readings.stretches] == [3600, 900, 3600]
    assert readings.import_kwh == pytest.approx(A.sum())


@pytest.mark.parametrize(
    ("names", "headers"),
    [
        (("phase_a.csv", "phase_b.csv"), ("kWh", "kWh")),
        (("export L1.csv", "export L2.csv"), ("kWh", "kWh")),
        (("tariff1.csv", "tariff2.csv"), ("kWh", "kWh")),
        (("x.csv", "y.csv"), ("Active energy kWh (A)", "Active energy kWh (B)")),
    ],
)
def test_phases_and_tariffs_add_up(save, names, headers):
    assert_mains(read(list(map(save, names, (A, B), headers))), A + B)


@pytest.mark.parametrize(
    ("names", "headers"),
    [
        (("import.csv", "export.csv"), ("kWh", "kWh")),
        (("export_consumption.csv", "export_production.csv"), ("kWh", "kWh")),
        (("x.csv", "y.csv"), ("Usage kWh", "Feed-in kWh")),
    ],
)
def test_import_and_export_pair_up(save, names, headers):
    readings = read(list(map(save, names, (A, B), headers)))
    assert_mains(readings, A - B)
    assert (readings.import_kwh, readings.export_kwh) == pytest.approx((A.sum(), B.sum()))


def test_a_missing_phase_is_a_gap_and_the_others_still_count(save):
    readings = read([save("L1.csv", A), save("L2.csv", B[:96])])
    assert readings.table["mains"].isna().sum() == 96
    assert readings.import_kwh == pytest.approx(A.sum() + B[:96].sum())


def test_unclear_files_name_the_option(save):
    files = [save("north.csv", A), save("south.csv", B)]
    with pytest.raises(WattsplitError, match=r'meter="north\+south"'):
        read(files)
    assert_mains(read(files, meter="north+south"), A + B)
    assert_mains(read(files, meter="south"), B)
    with pytest.raises(WattsplitError, match=r"meter=|`meter`"):
        read([files[0], save("phase 1.csv", B)])


def test_numbered_channels_are_not_taken_for_phases(save):
    with pytest.raises(WattsplitError, match=r"meter=|`meter`"):
        read([save("a.csv", A, "Energy kWh (1)"), save("b.csv", B, "Energy kWh (2)")])


def test_one_file_shows_the_date_order_of_another(save):
    early, late = (A.shift(days, "D").rename(lambda t: f"{t:%d/%m/%Y %H:%M}") for days in (-2, 0))
    assert read([save("a.csv", early), save("b.csv", late)]).span_seconds == 4 * 86400


def test_a_zip_with_gas_in_it(save, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(save("gas.csv", B, "Gas (kWh)"), "gas.csv")
        archive.write(save("gas 2.csv", B), "gas 2.csv")
        archive.write(save("electric.csv", A), "electric.csv")
    readings = read(tmp_path / "all.zip")
    assert_mains(readings, A)
    assert "gas.csv" in readings.findings[0].message


def test_a_site_as_a_folder(save, tmp_path):
    save("mains.csv", A + B)
    save("Heat pump.csv", (B * 4000).resample("1min").ffill()[:600], "Power (W)")
    save("solar.csv", A.cumsum())
    (A[96:] * 100).rename("fridge").rename_axis("time").to_frame().to_parquet(
        tmp_path / "fridge.parquet"
    )
    [site] = read_site(tmp_path)
    assert_mains(site, A + B)
    assert sorted(site.appliances) == ["Heat pump", "fridge", "solar"]
    np.testing.assert_allclose(site.table["Heat pump"], B[:40].reindex(TIME) * 4000)
    np.testing.assert_allclose(site.table["solar"], -A.shift(-1) * 4000)
    np.testing.assert_allclose(site.table["fridge"], A[96:].reindex(TIME) * 100)
    assert len(site.sources) == 4


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_long_log_of_plugs(tmp_path, suffix):
    rows = [
        pd.DataFrame({"appliance": kind, "device": device, "time": TIME, "watts": watts.to_numpy()})
        for kind, device, watts in (("fridge", "f1", A), ("fridge", "f2", B), ("kettle", "k", A))
    ]
    getattr(pd.concat(rows), f"to_{suffix}")(tmp_path / f"plugs.{suffix}", index=False)
    devices = read_site(tmp_path / f"plugs.{suffix}")
    assert [list(device.table) for device in devices] == [["fridge"], ["fridge"], ["kettle"]]
    np.testing.assert_allclose(devices[1].table["fridge"], B)
