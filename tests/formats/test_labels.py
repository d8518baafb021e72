import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit import WattsplitError
from wattsplit.formats.labels import read_labels

ZONE = "Europe/Berlin"
TIME = pd.date_range("2024-03-01", "2024-03-08", freq="1min", tz=ZONE, inclusive="left")
RUNS = [("2024-03-02 07:05", "2024-03-02 07:09"), ("2024-03-04 23:50", "2024-03-05 00:20")]


@pytest.fixture(scope="module")
def meter():
    return wattsplit.read(pd.Series(np.random.default_rng(0).uniform(900, 990, len(TIME)), TIME))


def labels_in(text, meter, tmp_path, **options):
    (tmp_path / "kiln.csv").write_text(text, "utf-8")
    return read_labels(tmp_path / "kiln.csv", meter, **options)


@pytest.mark.parametrize(
    "text",
    [
        "appliance,start,end\nkiln,2024-03-02 07:05,2024-03-02 07:09\n"
        "kiln,2024-03-04 23:50,2024-03-05 00:20\n",
        "kiln,2024-03-02 07:05,2024-03-02 07:09\nkiln,2024-03-04 23:50,2024-03-05 00:20",
        "My runs;;\n\nGerät;Von;Bis\nkiln;02.03.2024 07:05;02.03.2024 07:09\n;;\n"
        "kiln;04.03.2024 23:50;05.03.2024 00:20\n",
        "Note,Stop,START,Device\nwet,3/2/2024 7:09 AM,3/2/2024 7:05 AM,kiln\n"
        "dry,3/5/2024 12:20 AM,3/4/2024 11:50 PM,kiln\n",
        "date,from,to,what\n02/03/2024,7:05,7:09,kiln\n04/03/2024,23:50,0:20,kiln\n",
        "name,start date,start time,end date,end time\nkiln,2024-03-02,07:05,2024-03-02,07:09\n"
        "kiln,2024-03-04,23:50,2024-03-05,00:20\n",
        "appliance,start,end,kWh\nkiln,2024-03-02T06:05:00Z,2024-03-02T06:09:00Z,0.2\n"
        "kiln,2024-03-04T22:50:00Z,2024-03-04T23:20:00Z,1.5\nTotal,,,1.7\n",
        "appliance,start (UTC),end (UTC)\nkiln,2024-03-02 06:05,2024-03-02 06:09\n"
        "kiln,2024-03-04 22:50,2024-03-04 23:20\nkiln,2024-03-04 22:50,2024-03-04 23:20\n",
    ],
)
def test_marks_read_the_same_however_they_are_saved(text, meter, tmp_path):
    expected = [("kiln", *(pd.Timestamp(time, tz=ZONE) for time in run)) for run in RUNS]
    assert list(labels_in(text, meter, tmp_path).marks) == expected


def test_a_dataframe_with_a_zone_is_read_on_the_wall_clock_of_a_meter_without(meter):
    frame = pd.DataFrame(RUNS, columns=["start", "end"]).apply(pd.to_datetime)
    frame = frame.apply(lambda times: times.dt.tz_localize(ZONE))
    plain = wattsplit.read(meter.table.tz_localize(None))
    assert read_labels(frame, plain, "kiln").marks[0][:2] == ("kiln", pd.Timestamp(RUNS[0][0]))
    with pytest.raises(WattsplitError, match="tz="):
        read_labels(frame.apply(lambda times: times.dt.tz_convert("UTC")), plain, "kiln")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("kiln,2024-03-02 07:05,2024-03-02 07:09\nkiln,2024-03-03 08:00,\n", "end is missing"),
        ("kiln,2024-03-02 07:05,2024-03-02 07:09\nkiln,2024-03-33 08:00,2024-03-03 09:00\n", "33"),
        ("kiln,2024-03-32 08:00,2024-03-03 09:00\nkiln,2024-03-02 07:05,2024-03-02 07:09\n", "32"),
        (
            "kiln,2024-03-02 07:05,2024-03-02 07:09\n,2024-03-03 08:00,2024-03-03 09:00\n",
            "names no",
        ),
        ("kiln,2024-03-02,2024-03-02\n", "no time of day"),
        ("kiln,07:05,07:09\n", "appliance, start and end"),
        ("", "appliance, start and end"),
    ],
)
def test_a_run_that_cannot_be_read_is_never_passed_over(rows, cause, meter, tmp_path):
    with pytest.raises(WattsplitError, match=cause):
        labels_in("appliance,start,end\n" + rows, meter, tmp_path)


def test_dates_that_fit_the_meter_both_ways_are_asked_about(tmp_path):
    time = pd.date_range("2024-01-01", "2024-04-01", freq="1h")
    meter = wattsplit.read(pd.Series(500.0 + np.arange(len(time)) % 7, time))
    text = "appliance,start,end\nev,02/03/2024 01:00,02/03/2024 05:00\n"
    with pytest.raises(WattsplitError, match="date_order="):
        labels_in(text, meter, tmp_path)
    assert labels_in(text, meter, tmp_path, date_order="mdy").marks[0].start.month == 2


@pytest.mark.parametrize(("header", "name"), [("oven (W)", "oven"), ("Power (W)", "kiln")])
def test_a_plugs_log_is_put_in_the_meters_rows(header, name, meter, tmp_path):
    time = pd.date_range("2024-03-02", "2024-03-03", freq="20s", inclusive="left", name="time")
    watts = np.where((time >= "2024-03-02 07:05:20") & (time < "2024-03-02 07:09"), 600, 3)
    (log,) = labels_in(pd.DataFrame({header: watts}, time).to_csv(), meter, tmp_path).logs.items()
    logged = pd.Series(log[1], TIME).dropna()
    assert (log[0], len(logged)) == (name, 1440)
    assert list(logged["2024-03-02 07:04":"2024-03-02 07:06"]) == pytest.approx([3, 401, 600])


def test_an_inverters_log_is_solar(meter, tmp_path):
    time = pd.date_range("2024-03-02", periods=96, freq="15min", name="time")
    text = pd.DataFrame({"Solar (W)": 800.0 * time.hour.isin(range(8, 16))}, time).to_csv()
    labels = labels_in(text, meter, tmp_path)
    assert (np.nanmin(labels.logs["solar"]), labels.findings) == (-800, ())


def test_readings_with_a_start_and_an_end_are_a_log_and_not_marks(meter, tmp_path):
    time = pd.date_range("2024-03-02", periods=96, freq="15min")
    frame = pd.DataFrame({"start": time, "end": time.shift(), "kWh": np.arange(96) % 2 / 10})
    labels = labels_in(frame.to_csv(index=False), meter, tmp_path, appliance="pump")
    assert not labels.marks
    assert np.nanmean(labels.logs["pump"]) == pytest.approx(200)


def test_a_time_with_no_zone_among_times_with_one_is_not_taken_for_utc(meter):
    starts = [pd.Timestamp("2024-03-02 09:00+01:00"), pd.Timestamp("2024-03-02 12:00")]
    ends = [start + pd.Timedelta("5min") for start in starts]
    with pytest.raises(WattsplitError, match="12:00"):
        read_labels(pd.DataFrame({"appliance": "kiln", "start": starts, "end": ends}), meter)
