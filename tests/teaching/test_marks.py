"""Lessons from marks, and a log's pseudo-labels, on plain invented loads. Nothing is trained."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wattsplit
from wattsplit import WattsplitError
from wattsplit.model import Appliance, NetworkCard
from wattsplit.readings.runs import runs as runs_in
from wattsplit.splitting import estimate
from wattsplit.teaching import lesson
from wattsplit.teaching.levels import Marked
from wattsplit.teaching.matching import builtin_matcher, match
from wattsplit.teaching.pasting import RunPaster
from wattsplit.teaching.pseudo_labels import pseudo_label
from wattsplit.teaching.subject import from_log
from wattsplit.teaching.validating import Verdict, error_share, model_is_better
from wattsplit.training.windows import Windows

CARD = NetworkCard(step=10, max_step=900, appliances=[Appliance(name="a", sign="load", on_w=10)])
RUNS = [slice(first, first + 30 + first % 11) for first in range(100, 4000, 200)]


def series(watts, step=10):
    return pd.Series(
        watts, pd.date_range("2024-01-01", periods=len(watts), freq=f"{step}s", tz="UTC")
    )


def home_of(mains, step=10):
    meter = wattsplit.read(series(mains, step), unit="W")
    return lesson.site_for(meter, CARD, np.array([meter.stretches[0].grid.start]))


def table_of(name, marks, step=10):
    start = pd.Timestamp("2024-01-01", tz="UTC")
    times = (start + pd.to_timedelta([rows.start, rows.stop], "s") * step for rows in marks)
    return pd.DataFrame(times, columns=["start", "end"]).assign(appliance=name)


def load(size, watts, runs):
    truth = np.zeros(size, np.float32)
    for rows in runs:
        truth[rows] = watts
    return truth


def noisy(watts):
    return watts + np.random.default_rng(0).normal(300, 2, len(watts))


def verdict(marks, mains, step=10):
    home, matcher = home_of(mains, step), builtin_matcher()
    return Verdict.of(match(Marked.on(home, marks), home.observed, matcher), matcher)


def error(watts, truth):
    return np.abs(np.nan_to_num(watts) - truth).sum() / truth.sum()


def learnt(marks, mains, step=10):
    found = verdict(marks, mains, step).found
    return found.trace.watts.repeat(found.marked.factor)[: len(mains)]


@pytest.fixture
def urn():
    truth = load(4200, 1200, RUNS)
    return truth, noisy(truth)


@pytest.fixture
def hidden(urn):
    """A mains in which the urn, at a tenth of its size, is lost among far larger loads."""
    return np.random.default_rng(0).uniform(200, 3000, 700).repeat(6) + urn[0] / 10


def test_other_loads_and_late_marks_do_not_enter_a_runs_watts(urn):
    truth, mains = urn
    mains[RUNS[0].start + 5 : RUNS[0].stop - 9] += 2500  # on top
    mains[RUNS[1].stop - 10 : RUNS[1].stop + 40] += 700  # and beyond its end
    mains[RUNS[2].start - 30 : RUNS[2].start + 12] += 500  # and from before its start
    marks = [slice(rows.start + 14, rows.stop + 16) for rows in RUNS[:5]]
    assert verdict(marks, mains).found.level.watts == pytest.approx(1200, rel=0.03)
    assert error(learnt(marks, mains), truth) < 0.02


def test_a_mark_over_several_cycles_gives_each_of_them(urn):
    marks = [slice(RUNS[at].start - 9, RUNS[at + 2].stop + 12) for at in (0, 4, 8)]
    watts = learnt(marks, urn[1])  # by the minute, so its edges are blurred
    assert error_share(watts, urn[0], 10) < 0.02


def test_a_programme_gives_its_quiet_stages_too():
    run = np.repeat([90, 2000, 90, 2000, 90], [60, 60, 120, 48, 60])
    truth = np.tile(np.pad(run, (402, 1248)), 8).astype(np.float32)
    marks = [slice(first, first + len(run)) for first in range(402, 10_000, 1998)]
    watts = learnt(marks, noisy(truth))
    assert error(watts, truth) < 0.05
    assert watts[truth == 90].mean() == pytest.approx(90, rel=0.15)


def test_a_programme_is_told_from_another_that_heats_at_the_same_power():
    dishes = np.repeat([90, 2000, 90, 2000, 90], [12, 11, 35, 8, 20])
    oven = np.repeat([2000, 0, 2000, 0, 2000, 0, 2000], [24, 3, 7, 3, 6, 4, 5])
    truth = np.tile(np.pad(dishes, (100, 814)), 9).astype(np.float32)
    mains = noisy(truth + np.tile(np.pad(oven, (500, 448)), 9))
    marks = [slice(first, first + len(dishes)) for first in range(100, 5000, 1000)]
    assert error(learnt(marks, mains, 60), truth) < 0.1


@pytest.mark.parametrize("marked", [slice(0, None, 4), slice(1, None, 4)], ids=["long", "short"])
def test_runs_of_another_length_are_taken_in_and_look_alikes_are_not(marked):
    runs = [slice(at, at + (7 if n % 4 else 55)) for n, at in enumerate(range(50, 8000, 210))]
    truth = load(8200, 4400, runs)
    others = load(8200, 2600, [slice(at, at + 7) for at in range(150, 8000, 420)])
    assert error(learnt(runs[marked][:5], noisy(truth + others), 60), truth) < 0.02


@pytest.mark.parametrize(("name", "share"), [("tea kettle", 0), ("water heater", 1)])
def test_the_name_says_whether_an_hour_at_the_same_power_is_its_own(urn, name, share):
    truth, mains = np.pad(urn[0], (0, 900)), np.pad(urn[1], (0, 900), "edge")
    mains[4400:4760] += 1200
    truth[4400:4760] = share * 1200
    model = wattsplit.teach(series(mains), table_of(name, RUNS[:5]))
    (own,) = model.networks[0].card.appliances
    said = estimate(wattsplit.read(series(mains)), model)[own.name]
    assert error(said, truth) < 0.03
    assert own.mean_w == pytest.approx(said.mean(), rel=0.01)


def test_a_water_heater_marked_only_as_it_keeps_warm_gets_its_long_runs_too(data_dir):
    path = data_dir / "exports" / "emporia" / "Barn-1MIN.csv"
    circuits = wattsplit.split(wattsplit.read(path, date_order="mdy"))
    mains, truth = circuits["mains"], circuits["water_heater"]
    spans = runs_in(truth.to_numpy() > 1500)
    short, true_kwh = spans[np.isin(np.diff(spans)[:, 0], [6, 7, 8])], truth.sum() / 60_000
    for first in (0, 2, 4):
        start, end = (mains.index[rows] for rows in short[first::5][:5].T)
        marks = pd.DataFrame({"start": start, "end": end, "appliance": "water heater"})
        split = wattsplit.split(mains, wattsplit.teach(mains, marks))
        assert error(split["water_heater"], truth) < 0.2
        low, high = split.kwh_range("water_heater")
        assert low < true_kwh < high


def test_a_long_run_is_found_under_a_look_alike_that_cycles():
    runs = [slice(at, at + 240) for at in range(100, 9500, 530)]
    truth = load(10_000, 550, runs)
    above = load(10_000, 520, [slice(at, at + 22) for at in range(7, 9900, 71)])
    assert error(learnt(runs[:10:2], noisy(truth + above), 60), truth) < 0.1


def test_a_stream_books_most_of_a_taught_run_that_has_not_ended_yet():
    """If the last reading were held as the hours to come, two thirds would be lost."""
    run = np.repeat([300, 1200, 300], [40, 25, 30])
    runs = [slice(first, first + len(run)) for first in range(100, 9000, 1000)]
    truth, rows = np.tile(np.pad(run, (100, 805)), 9).astype(np.float32), []
    mains = series(noisy(truth), 60)
    model = wattsplit.teach(mains, table_of("kiln", runs[:5], 60))
    last = slice(runs[-1].start - 10, runs[-1].stop + 10)
    known = {"history": mains[: last.start], "step": 60, "timeout": 60}
    stream = wattsplit.Stream(model, on_final=rows.append, **known)
    stream.extend(mains[last])
    stream.flush()
    assert error(pd.concat(rows)["kiln"].to_numpy(), truth[last]) < 0.35


def test_a_load_that_ramps_is_measured_at_its_full_power():
    ramp = np.linspace(150, 1500, 22)
    run = np.concatenate([ramp, np.full(300, 1500), ramp[::-1]])
    truth = np.tile(np.pad(run, (300, 600)), 9)
    marks = [slice(at, at + len(run)) for at in range(300, 6000, 1244)]
    assert error(learnt(marks, noisy(truth)), truth) < 0.05


def test_the_check_tells_a_load_that_stands_out_from_one_that_does_not(urn, hidden):
    plain, lost = verdict(RUNS[:5], urn[1]), verdict(RUNS[:5], hidden)
    assert plain.found.left_out.chance.min() > 0.9
    assert (plain.useless, lost.useless) == (False, True)
    assert lost.less + lost.more > 3 * (plain.less + plain.more)
    assert verdict(RUNS[:1], urn[1]).found.left_out is None


def test_a_lesson_that_would_be_mostly_wrong_is_refused_and_the_others_stand(hidden):
    kiln = [slice(first, first + 90) for first in (150, 610, 1360, 2170, 2750, 3555)]
    mains, marks = series(hidden + load(4200, 9000, kiln)), table_of("urn", RUNS[:5])
    with pytest.raises(WattsplitError, match=r"urn is not taught.* 10 s apart.* plug's log"):
        wattsplit.teach(mains, marks)
    model = wattsplit.teach(mains, pd.concat([marks, table_of("kiln", kiln[:5])]))
    assert model.networks[0].card.names == ["kiln"]
    assert [finding.name for finding in model.card.findings] == ["checked", "hardly_shows"]


def test_the_model_is_kept_only_if_it_finds_the_marks_and_little_else(urn):
    truth = urn[0]
    twin = np.roll(truth, 100)[::-1] * (np.arange(4200) > 1500)
    unsure = verdict(RUNS[:5], urn[1] + np.random.default_rng(1).uniform(0, 3000, 350).repeat(12))
    plain, matcher = verdict(RUNS[:5], urn[1]), builtin_matcher()
    assert model_is_better(truth, unsure, matcher)
    assert model_is_better(truth, plain, matcher)
    for worse in (0 * truth, 0.5 * truth, truth + twin):
        assert not model_is_better(worse, plain, matcher)


def test_the_saved_network_gives_each_appliance_what_its_lesson_found(tmp_path):
    """Their rows are of different lengths, and the file begins off the stride."""
    short = [slice(first, first + 20) for first in range(50, 12_000, 700)]
    long = [slice(first, first + 300) for first in range(240, 11_600, 1398)]
    truths = {"urn": load(12_000, 2500, short), "pump": load(12_000, 800, long)}
    mains = series(noisy(sum(truths.values())))[7:]
    marks = pd.concat([table_of("urn", short[:5]), table_of("pump", long[:5])])
    wattsplit.teach(mains, marks).save(tmp_path / "taught")
    model = wattsplit.load_model(tmp_path / "taught")
    said = estimate(wattsplit.read(mains), model)
    assert model.networks[0].card.stride == 6 * 16
    for name, truth in truths.items():
        assert error(said[name], truth[7:]) < 0.02
    later = estimate(wattsplit.read(mains[3001:]), model)[[*truths]][2200:]
    pd.testing.assert_frame_equal(later, said[[*truths]][5201:], atol=0.5, check_freq=False)


def test_marks_need_only_the_base_install_and_a_log_says_what_it_needs(urn, tmp_path):
    pd.DataFrame({"mains": series(urn[1]), "urn": series(urn[0])}).to_parquet(
        tmp_path / "a.parquet"
    )
    table_of("urn", RUNS[:5]).to_csv(tmp_path / "marks.csv", index=False)
    script = """
import sys
sys.modules.update(dict.fromkeys(["torch", "scipy", "sklearn", "safetensors"]))
import pandas, wattsplit
home = pandas.read_parquet("a.parquet")
print(wattsplit.teach(home["mains"], "marks.csv").networks[0].card.names)
wattsplit.teach(home["mains"], home["urn"])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "['urn']\n"
    assert 'pip install ".[train]"' in done.stderr


def test_a_window_never_gives_an_appliance_more_than_the_mains(urn):
    truth, mains = urn
    home = home_of(mains)
    logged = np.where(np.arange(len(truth)) < 2000, truth + 4, np.nan).astype(np.float32)
    subject = from_log("urn", logged, home)
    assert (subject.standby_w, len(subject.runs)) == (4, 10)
    labels = pseudo_label(subject, home)
    assert error(labels.watts, truth) < 0.02
    inputs, watts = Windows(
        RunPaster(home, [labels], [], np.random.default_rng(0)), CARD, 256
    ).batch(60)
    assert inputs.shape == watts.shape == (60, 1, 256)
    assert (watts > 1000).mean() > 0.1
    assert (inputs - watts).min() > 150


def test_matching_that_a_plugs_log_contradicts_labels_nothing(urn):
    truth, home = urn[0].copy(), home_of(urn[1])
    truth[2000:] = np.nan
    for rows in RUNS[:10:2]:  # the twin of the appliance
        truth[rows] = 0
    assert np.isnan(pseudo_label(from_log("urn", truth, home), home).watts[2000:]).all()


def test_of_a_long_file_the_days_nearest_to_the_labels_are_used(monkeypatch):
    monkeypatch.setattr(lesson, "_MOST_ROWS", 6 * 8640)
    time = pd.date_range("2024-01-01", periods=20 * 8640, freq="10s", tz="UTC")
    meter = wattsplit.read(pd.Series(100.0 + time.day, time), unit="W")
    marked = np.array([pd.Timestamp(f"2024-01-{day} 12:00Z").timestamp() for day in ("04", "15")])
    site = lesson.site_for(meter, CARD, marked)
    assert np.unique(site.mains[site.observed]).tolist() == [103, 104, 105, 114, 115, 116]


WATTS = st.lists(st.sampled_from([-900, 0, 10, 500, 520, 3000]), min_size=8, max_size=30)


@settings(max_examples=40, deadline=None)
@given(WATTS, st.data(), st.sampled_from([10, 60, 900]))
def test_any_marks_in_any_mains_give_watts_and_a_range(watts, data, step):
    mains = np.array(watts, float).repeat(data.draw(st.integers(1, 9)))
    ends = sorted(data.draw(st.sets(st.integers(0, len(mains)), min_size=2, max_size=6)))
    own = verdict([slice(*own) for own in zip(ends[::2], ends[1::2], strict=False)], mains, step)
    assert 0 <= own.found.trace.watts.min() <= own.found.trace.watts.max() < 10_000
    assert 0 < min(own.less, own.more) <= max(own.less, own.more) < 4
