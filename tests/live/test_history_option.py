"""`wattsplit live --history`."""

import pytest

import wattsplit
from wattsplit import WattsplitError, wording
from wattsplit.cli.commands.live import read_history


@pytest.fixture(autouse=True)
def terminal():
    with wording.used(wording.FLAGS):
        yield


def test_a_missing_unit_names_the_option_that_gives_it(tmp_path, mains):
    mains.rename("value").rename_axis("time").to_csv(file := tmp_path / "meter.csv")
    with pytest.raises(WattsplitError, match="Add --history-unit") as caught:
        read_history(file, None, None)
    assert "--unit" not in str(caught.value)
    assert read_history(file, "W", None).table["mains"].tolist() == mains.tolist()


def test_other_advice_leads_to_a_file_that_is_read(tmp_path, mains, kettle_file):
    file, again = tmp_path / "meter.csv", tmp_path / "history.parquet"
    mains.rename_axis("time").to_csv(file, date_format="%d/%m/%Y %H:%M:%S")
    with pytest.raises(WattsplitError, match=r"--date-order.*wattsplit split FILE"):
        read_history(file, None, None)
    wattsplit.split(wattsplit.read(file, date_order="dmy"), kettle_file).save(again)
    assert read_history(again, None, None).table["mains"].tolist() == mains.tolist()
