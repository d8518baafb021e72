"""Real downloads give their right totals, and real sites read as they are."""

import shlex

import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError, read
from wattsplit.formats import UnclearError
from wattsplit.readings import check_submeters
from wattsplit.readings.checks.faults import LEAST_SPIKE_W


def options_in(text):
    words = shlex.split(text.replace("--cumulative", "--cumulative yes"))
    return {
        flag[2:].replace("-", "_"): value
        for flag, value in zip(words[::2], words[1::2], strict=True)
    }


def test_every_export_has_its_totals(data_dir):
    expected = pd.read_csv(data_dir / "exports/expected.csv").fillna(
        {"options": "", "export_kwh": 0}
    )
    assert len(expected)
    for row in expected.itertuples():
        readings = read(data_dir / "exports" / row.file, **options_in(row.options))
        totals = readings.import_kwh, readings.export_kwh
        assert totals == pytest.approx((row.import_kwh, row.export_kwh), rel=1e-4), row.file
        notes = [finding.name for finding in readings.findings]
        assert ("solar_register" in notes) == ("influx" in row.file), row.file
        assert "doubtful_reading" not in notes, row.file


def test_every_known_fault_gives_its_totals_or_offers_them(data_dir):
    folder = data_dir / "exports/faults"
    expected = pd.read_csv(folder / "expected.csv").fillna({"options": "", "export_kwh": 0})
    assert len(expected)
    for row in expected.itertuples():
        options = options_in(row.options)
        if pd.isna(row.import_kwh):
            for given in (options, {}):
                with pytest.raises(WattsplitError, match="gas"):
                    read(folder / row.file, **given)
            continue
        try:
            readings = read(folder / row.file, **options)
        except UnclearError as error:
            assert row.may_ask == "yes", row.file
            readings = read(folder / row.file, **options, **{error.option: error.choices[0]})
        totals = readings.import_kwh, readings.export_kwh
        assert totals == pytest.approx((row.import_kwh, row.export_kwh), rel=3e-3), row.file


@pytest.mark.parametrize(
    ("name", "start", "step", "notes"),
    [
        ("two_tables_side_by_side", "2024-02-13 00:00", 900, set()),
        ("dial_shows_end_stamps", "2024-02-13 00:00", 900, set()),
        ("end_stamps_from_half_past", "2024-02-13 00:15", 900, set()),
        ("same_name_hour_and_quarter", "2024-02-13 00:00", 900, set()),
        ("id_number_as_meter", "2024-02-13 00:00", 900, set()),
        ("counter_in_whole_kwh", "2024-02-13 00:00", 3600, {"coarse_counter"}),
        ("id_ends_in_a", "2024-01-13 00:00", 3600, set()),
        ("net_export_every_day", "2024-05-13 00:00", 86400, set()),
        ("import_only_solar_home", "2024-06-10 00:00", 3600, {"only_import"}),
    ],
)
def test_known_faults_of_times_and_notes(data_dir, name, start, step, notes):
    options = {"unit": "kWh"} if "end_stamps" in name else {}
    readings = read(data_dir / f"exports/faults/{name}.csv", **options)
    assert (str(readings.table.index[0])[:16], readings.step) == (start, step)
    assert readings.coverage(readings.column("mains")) == 1
    assert {finding.name for finding in readings.findings} - {"no_zone"} == notes
    assert not readings.appliances or name == "net_export_every_day"


def test_every_site_reads_unchanged_but_for_spikes_and_passes_the_checks(data_dir):
    paths = sorted((data_dir / "sites").glob("*.parquet"))
    assert paths
    for path in paths:
        table, readings = pd.read_parquet(path).set_index("time"), read(path)
        assert list(readings.table) == list(table), path.name
        if "mains_spikes" in [finding.name for finding in readings.findings]:
            table["mains"] = table["mains"].mask(table["mains"].abs() > LEAST_SPIKE_W)
        assert np.array_equal(readings.table.reindex(table.index), table, equal_nan=True), path.name
        assert check_submeters(readings).appliances == readings.appliances
