import math
import re
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wattsplit
from wattsplit import Stream, WattsplitError
from wattsplit.live.screening import SENTINEL, SPIKE, TOO_LOW
from wattsplit.live.stream import FUTURE, LATE
from wattsplit.model import Appliance, Card, Model, NetworkCard
from wattsplit.simulate import simulate_home
from wattsplit.splitting import split_readings

START = 1_700_000_100  # on a multiple of five minutes


@pytest.fixture(scope="module")
def kettle(rule_model):
    return rule_model(lambda x: [(x[0] - 1000).clip(min=0)], {"kettle": "load"}, max_step=60)


def network(rule, step, max_step, appliances, **more):
    card = NetworkCard(step=step, max_step=max_step, appliances=appliances, **more)
    calls = []

    def predict(inputs):
        calls.append(inputs.shape[1])
        return np.array(rule(inputs[0]), np.float32)

    return SimpleNamespace(card=card, predict=predict, calls=calls)


@pytest.fixture
def home():
    """A model for any home, with two networks that look both ways as far as they may."""

    def load(name):
        return Appliance(name=name, sign="load", on_w=10, min_sure_w=5)

    def quick(x):
        kettle = (x - (np.roll(x, 70) + np.roll(x, -70)) / 2 - 500).clip(min=0)
        return [kettle, 5000 * (x > 5000)]

    fine = network(quick, 10, 60, [load("kettle"), load("shower")], context=70, stride=4)
    slow = network(
        lambda x: [(np.roll(x, 3) + np.roll(x, -3) + x) / 5],
        *(900, 3600, [load("heat_pump")]),
        context=3,
        stride=2,
    )
    card = Card(method="rule", seed=0, networks=[fine.card, slow.card], for_homes=True)
    return Model(card, (fine, slow))


def steady(stream, first, last, watts, every=10):
    for seconds in range(first, last, every):
        assert stream.push(START + seconds, watts) is None


def mains_joules(stream):
    return stream.energy["mains"].used * 3.6e6


def final_rows(readings, model, **options):
    tables = []
    stream = Stream(model, on_final=tables.append, **options)
    stream.extend(readings)
    counted = sum(map(len, tables))
    stream.flush()
    return pd.concat(tables), counted


@pytest.mark.parametrize("step", [10, 60])
def test_with_the_same_profile_and_full_look_ahead_it_equals_split(home, mains, step):
    mains = mains.resample(f"{step}s").mean().iloc[7:]
    mains["2024-03-01 01:03":"2024-03-01 02:31"] = np.nan
    whole = wattsplit.split(mains, home)
    rows, counted = final_rows(mains, home, profile=whole.profile, delay="full", step=step)
    expected = whole.table.dropna(subset="mains")
    assert list(rows) == ["mains", "kettle", "heat_pump", "always_on", "other"]
    assert counted > len(expected) / 2  # so it was not all done by `flush`
    assert (rows.index == expected.index).all()
    np.testing.assert_allclose(rows, expected[list(rows)], atol=0.01)
    hasty, _ = final_rows(mains, home, profile=whole.profile, step=step)
    assert (hasty - rows).abs().max().max() > 10


def test_power_comes_at_once_and_energy_within_15_minutes(kettle):
    stream = Stream(kettle)
    assert stream.power is None
    steady(stream, 0, 100, 400)
    stream.push(START + 99.5, 4600)
    assert stream.power == {"mains": 4600, "kettle": 3600, "other": 1000}
    for seconds in range(100, 3000, 10):
        stream.push(START + seconds, 4600)
        counted = stream.counters.until - START
        assert seconds - 840 < counted <= seconds - 540
    assert stream.energy["kettle"].used == pytest.approx((counted - 100) / 1000)


def test_reading_the_power_changes_no_energy_and_a_batch_equals_single_readings(home, mains):
    batch, single = Stream(home), Stream(home)
    batch.extend(mains[:1100])
    for number, (moment, watts) in enumerate(mains[:1100].items()):
        single.push(moment, watts)
        if number % 7 == 0:
            power = single.power
            assert power.pop("mains") == pytest.approx(sum(power.values())) == watts
    assert single.counters == batch.counters
    assert batch.energy["kettle"].used > 0


def test_a_slow_network_runs_only_now_and_then(home, mains):
    stream = Stream(home, has=["kettle", "heat_pump"])
    for moment, watts in mains[:360].items():
        stream.push(moment, watts)
        assert stream.power
    fine, slow = (len(network.calls) for network in home.networks)
    assert fine > 360
    assert 20 <= slow <= 32


def test_a_slow_network_is_shown_yesterday_in_place_of_the_future(rule_model):
    model = rule_model(lambda x: [np.roll(x[0], -6) / 100], {"pump": "load"}, step=3600, context=30)
    time = pd.date_range("2024-03-01", periods=72, freq="1h", tz="UTC")
    mains = pd.Series(100.0 * time.hour + 100, time)
    rows, _ = final_rows(mains, model, step=3600, timeout=3600)
    np.testing.assert_allclose(rows["pump"][24:], (time.hour[24:] + 6) % 24 + 1)


def test_a_reading_holds_until_the_timeout_and_no_longer(kettle):
    stream = Stream(kettle, timeout=95)
    stream.push(START + 3, 1000)
    stream.advance(START + 97)
    assert stream.power["mains"] == 1000
    stream.advance(START + 98)
    assert stream.power is None
    stream.advance(START + 900)
    assert mains_joules(stream) == pytest.approx(95_000)
    steady(stream, 10**7, 10**7 + 100, 500)
    stream.flush()
    assert mains_joules(stream) == pytest.approx(145_000)


@pytest.mark.parametrize("pace", [300, 900, 1800, 3600])
@pytest.mark.parametrize("ticking", [False, True])
def test_a_slow_meter_at_1_kw_counts_24_kwh_a_day(kettle, pace, ticking):
    stream, rng = Stream(kettle, step=60), np.random.default_rng(0)
    for seconds in range(0, 86400, pace):
        stream.push(START + seconds + rng.integers(0, 9) * bool(seconds), 1000)
        if ticking:  # as the service does, which counts what is left when the meter is silent
            stream.advance(START + seconds + pace - 1)
            assert not (seconds and stream.silent_phases)
            stream.flush() if stream.silent_phases else None
    stream.advance(START + 86400 - 1)
    stream.flush()
    assert stream.energy["mains"].used == pytest.approx(24)


@pytest.mark.parametrize(("pace", "held"), [(10, 300), (900, 1350)])
def test_an_outage_is_a_gap_at_any_pace(kettle, pace, held):
    stream = Stream(kettle)
    for start in (0, 7200, 14400):
        steady(stream, start, start + 2701, 1000, every=pace)
    stream.advance(START + 86400)
    assert mains_joules(stream) == pytest.approx(3 * 1000 * (2700 + held))


def test_each_phase_has_its_own_pace(kettle):
    stream = Stream(kettle, phases=2)
    for seconds in range(0, 7200, 60):
        stream.push(START + seconds, 100)
        if not seconds % 600:
            stream.push(START + seconds, 900, phase=1)
    stream.flush()
    assert mains_joules(stream) == pytest.approx(1000 * 7150)


@pytest.mark.parametrize("code", [-9999, -999, -999.9, 99999, 65535, -32768, -9999e3, 2**32 - 1])
def test_a_loggers_code_for_no_reading_is_neither_import_nor_export(kettle, code):
    stream = Stream(kettle)
    assert stream.push(START - 10, code) == SENTINEL
    steady(stream, 0, 600, 3277)  # 32,768 tenths, but also a load
    assert {stream.push(START + seconds, code) for seconds in range(600, 700, 10)} == {SENTINEL}
    steady(stream, 700, 1000, 3277)
    stream.flush()
    assert stream.energy["mains"] == pytest.approx((3277 / 3600, 0))


def test_a_site_that_exports_may_export_999_w(kettle):
    stream = Stream(kettle)
    assert [stream.push(START + n, w) for n, w in enumerate((-900, -999, -3000, -999))] == [
        None
    ] * 4


def test_kilowatts_given_as_watts_are_not_counted(kettle, mains, caplog):
    caplog.set_level("WARNING")
    stream = Stream(kettle)
    stream.extend(mains[:360] / 1000)
    assert (stream.power, "check the unit" in caplog.text) == (None, True)
    assert stream.push(mains.index[360], 300) is None
    still = Stream(kettle)
    causes = [still.push(START + hour * 3600, 1.2) for hour in range(8)]
    assert causes == [None] * 6 + [TOO_LOW] * 2


def test_a_meter_with_the_wrong_sign_gets_the_note_that_its_file_would(rule_model, caplog):
    caplog.set_level("WARNING")
    model = rule_model(lambda x: [x[0] / 2], {"pump": "load"}, step=3600)
    steady(Stream(model, step=3600), 0, 2 * 86400, -500, every=3600)
    assert caplog.text.count("only export") == 1


@pytest.mark.parametrize("has", [[], ["shower"]])
def test_a_restart_without_the_history_keeps_the_profile(home, mains, tmp_path, has):
    with Stream(home, state=tmp_path / "state", history=mains[:1200]):
        pass
    whole, calm = Stream(home, history=mains[:1200], has=has), pd.Series(300.0, mains.index[1200:])
    with Stream(home, state=tmp_path / "state", has=has) as stream:
        assert stream.profile == whole.profile
        stream.extend(calm)  # long enough to learn again, and with no kettle
        assert stream.profile != whole.profile
        assert "kettle" not in stream.profile.absent


def test_nothing_is_counted_while_a_phase_is_silent(kettle):
    stream = Stream(kettle, phases=2, timeout=30)
    for seconds in range(0, 600, 10):
        stream.push(START + seconds, 100)
        if not 100 <= seconds < 400:
            stream.push(START + seconds, 900, phase=1)
        assert stream.silent_phases == ([1] if 120 <= seconds < 400 else [])
    stream.flush()
    assert mains_joules(stream) == pytest.approx(1000 * 320)


@given(st.data())
def test_energy_is_the_integral_in_whatever_order_and_however_often_readings_come(kettle, data):
    waits = data.draw(st.lists(st.integers(1, 200), min_size=1, max_size=30))
    times = START + np.cumsum([0, *waits[:-1]])
    values = st.integers(-5000, 9000).filter(lambda watts: watts != -999)  # a logger's code
    watts = data.draw(st.lists(values, min_size=len(waits), max_size=len(waits)))
    delays = st.lists(st.integers(0, 500), min_size=1, max_size=3)
    arrivals = [(t + d, t, w) for t, w in zip(times, watts, strict=True) for d in data.draw(delays)]
    stream, before = Stream(kettle, timeout=120), np.zeros((3, 2))
    for _, moment, value in sorted(arrivals):
        stream.push(moment, value)
        assert (np.array([*stream.energy.values()]) >= before).all()
        before = np.array([*stream.energy.values()])
    stream.advance(times[-1] + 1000)
    net = {part: (used - generated) * 3.6e6 for part, (used, generated) in stream.energy.items()}
    assert net["mains"] == pytest.approx(np.minimum([*waits[:-1], 120], 120) @ watts, abs=5)
    assert net["kettle"] + net["other"] == pytest.approx(net["mains"], abs=5)


def test_impossible_readings_are_left_out(kettle):
    stream = Stream(kettle)
    stream.push(0, 0)  # a clock that has not been set yet
    steady(stream, 0, 1800, 1000)
    assert stream.push(START + 600, 9000) == LATE
    assert stream.push(-1e18, 9000) == LATE
    assert stream.push(time.time() + 600, 9000) == FUTURE
    assert [stream.push(START + 1795, w) for w in (2e5, 2e5, -2e5, 3e9, math.inf)] == [SPIKE] * 5
    steady(stream, 1800, 3600, 1000)
    stream.flush()
    assert mains_joules(stream) == pytest.approx(3.6e6)


def test_a_large_load_that_lasts_is_no_spike(kettle):
    stream = Stream(kettle)
    assert [stream.push(START + n, 4e5) for n in range(4)] == [SPIKE, SPIKE, None, None]


def test_a_home_is_shown_no_appliance_until_it_has_been_found(home, mains):
    stream = Stream(home)
    stream.extend(mains[:700])
    assert list(stream.parts) == ["mains", "other"]
    stream.extend(mains[700:800])
    assert list(stream.parts) == ["mains", "kettle", "heat_pump", "always_on", "other"]
    assert list(Stream(home, has=["Shower"]).parts) == ["mains", "shower", "other"]


def test_a_history_gives_the_profile_at_once_and_is_not_counted(home, mains):
    stream = Stream(home, history=mains[:1500], has_not=["heat_pump"])
    assert stream.profile == wattsplit.split(mains[:1500], home, has_not=["heat_pump"]).profile
    assert list(stream.parts) == ["mains", "kettle", "always_on", "other"]
    stream.extend(pd.Series(300.0, mains.index[1200:]))  # no kettle in all that time
    stream.flush()
    assert mains_joules(stream) == pytest.approx(300 * 9600)
    assert "kettle" not in stream.profile.absent


def test_a_recent_history_is_the_networks_context(home, mains):
    profile = wattsplit.split(mains, home).profile
    rows, _ = final_rows(mains[900:], home, history=mains[:900], profile=profile, delay="full")
    expected = split_readings(wattsplit.read(mains), home, profile=profile).table
    np.testing.assert_allclose(rows[90:], expected[list(rows)][990:], atol=0.01)


def test_the_profile_is_refreshed_daily_and_a_counter_outlives_it(home):
    stream = Stream(home, step=60, has_not=["kettle", "heat_pump"], timeout=86400, delay=3600)
    hour, day = 3600, 86400

    def shower(start, seconds):
        steady(stream, start, start + seconds, 8000, every=60)
        stream.push(START + start + seconds, 300)

    steady(stream, 0, 300 * 60, 300, every=60)
    steady(stream, 5 * hour, 7 * day + 5 * hour, 300, every=hour)
    shower(7 * day + 5 * hour, 1800)
    stream.push(START + 7 * day + 22 * hour, 300)
    assert "shower" not in stream.parts
    stream.push(START + 8 * day + 5 * hour, 300)
    assert "shower" in stream.parts
    shower(8 * day + 6 * hour, 120)
    steady(stream, 50 * day, 50 * day + 4 * hour, 300, every=60)
    assert "shower" in stream.profile.absent
    assert stream.energy["shower"].used == pytest.approx(5 * 120 / 3600)
    assert stream.power["shower"] == 0


def test_a_slow_meter_gets_only_what_can_be_seen_at_its_pace(home, mains):
    stream = Stream(home, timeout=600)
    stream.extend(mains[::30])
    assert list(stream.parts) == ["mains", "heat_pump", "always_on", "other"]


def test_a_model_that_reads_the_clock_needs_the_zone(rule_model):
    model = rule_model(lambda x: [x[1]], {"clock": "load"}, inputs=("mains", "hour"))
    with pytest.raises(WattsplitError, match="tz="):
        Stream(model)
    stream = Stream(model, tz="Asia/Tokyo")
    stream.push(pd.Timestamp("2024-01-01 03:00", tz="UTC"), 100)
    assert stream.power["clock"] == pytest.approx(12)


@pytest.mark.parametrize(
    "options",
    [
        *({"timeout": 0}, {"timeout": math.nan}, {"timeout": "1"}, {"delay": 1}),
        *({"step": 900}, {"step": 2.5}, {"phases": 1.5}, {"has": "cat"}),
    ],
)
def test_bad_settings_are_refused(kettle, options):
    with pytest.raises(WattsplitError):
        Stream(kettle, **options)


def test_what_is_no_reading_is_refused_and_changes_nothing(kettle, mains):
    stream = Stream(kettle, phases=2)
    both = mains.to_frame().assign(second=1.0)
    for watts, phase in ((None, 0), ("230", 0), (230, 0.5), (230, 2)):
        with pytest.raises(WattsplitError):
            stream.push(START, watts, phase)
    for table in (mains, both.assign(third=1), both.assign(second="x"), [1, 2]):
        with pytest.raises(WattsplitError):
            stream.extend(table)
    assert stream.newest == -math.inf


def test_a_table_counts_in_full_when_its_newest_row_comes_first(kettle, mains):
    stream = Stream(kettle, timeout=10)
    stream.extend(mains[:360][::-1])
    stream.flush()
    assert mains_joules(stream) == pytest.approx(mains[:360].sum() * 10)


def test_times_without_a_zone_are_refused(kettle, mains):
    with pytest.raises(WattsplitError, match="zone"):
        Stream(kettle).push(pd.Timestamp("2024-01-01"), 1)
    with pytest.raises(WattsplitError, match="zone"):
        Stream(kettle).extend(mains.tz_localize(None))


def test_the_built_in_model_gives_the_same_as_split_too(mains):
    has = wattsplit.load_model().appliances
    profile = wattsplit.split(mains, has=has).profile.model_copy(update={"ruled_out": ()})
    expected = split_readings(wattsplit.read(mains), wattsplit.load_model(), profile=profile).table
    rows, _ = final_rows(mains, None, profile=profile, delay="full")
    np.testing.assert_allclose(rows[list(expected)], expected, atol=0.1)


@pytest.mark.parametrize("counted_wh", [1, 100])
def test_a_utilitys_meter_streams_as_it_splits_on_the_clock_of_the_profile(counted_wh):
    time = pd.date_range("2024-03-30", periods=4 * 24, freq="h", tz="Australia/Sydney")
    watts = simulate_home(days=4, step=3600, solar_w=2000)["mains"].to_numpy()
    watts = pd.Series(np.diff(watts.cumsum() // counted_wh * counted_wh, prepend=0), time)
    whole = wattsplit.split(watts)
    assert whole.profile.rounded == (counted_wh > 1)
    rows, _ = final_rows(watts, None, profile=whole.profile, delay="full", step=3600, timeout=3600)
    np.testing.assert_allclose(rows, whole.table[list(rows)], atol=0.5)


def test_the_manuals_example_runs(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "live.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    assert float(capsys.readouterr().out.split()[-1]) > 0
