"""From rough marks to watts, pseudo-labels and their check. No network is trained."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wattsplit
from wattsplit.model import Appliance, NetworkCard
from wattsplit.teaching import lesson
from wattsplit.teaching.pairing import Cycles, Mains
from wattsplit.teaching.pasting import RunPaster
from wattsplit.teaching.pseudo_labels import pseudo_label
from wattsplit.teaching.subject import from_log, from_marks
from wattsplit.teaching.validating import UNCHECKED, cross_checked, model_is_better, spreads_of
from wattsplit.training.windows import Windows

CARD = NetworkCard(step=10, max_step=900, appliances=[Appliance(name="a", sign="load", on_w=10)])
RUNS = [slice(first, first + 30 + first % 11) for first in range(100, 4000, 200)]


def home_of(mains, step=10):
    time = pd.date_range("2024-01-01", periods=len(mains), freq=f"{step}s", tz="UTC")
    return lesson.site_for(wattsplit.read(pd.Series(mains, time)), CARD, np.zeros(1))


def load(size, watts, runs):
    truth = np.zeros(size, np.float32)
    for rows in runs:
        truth[rows] = watts
    return truth


def noisy(watts):
    return watts + np.random.default_rng(0).normal(300, 2, len(watts))


def labelled(name, marks, mains, step=10):
    home = home_of(mains, step)
    return pseudo_label(from_marks(name, marks, home), home.observed, 0 * home.mains)


def error(labels, truth):
    return np.abs(np.nan_to_num(labels.watts) - truth).sum() / truth.sum()


@pytest.fixture
def urn():
    truth = load(4200, 1200, RUNS)
    return truth, noisy(truth)


def test_other_loads_and_late_marks_do_not_enter_a_runs_watts(urn):
    truth, mains = urn
    mains[RUNS[0].start + 5 : RUNS[0].stop - 9] += 2500  # on top
    mains[RUNS[1].stop - 10 : RUNS[1].stop + 40] += 700  # and beyond its end
    mains[RUNS[2].start - 30 : RUNS[2].start + 12] += 500  # and from before its start
    marks = [slice(rows.start + 14, rows.stop + 16) for rows in RUNS[:5]]
    subject = from_marks("urn", marks, home_of(mains))
    assert subject.level_w == pytest.approx(1200, rel=0.01)
    assert np.nanmax(np.abs(subject.known - truth)) < 130
    assert not np.isnan(subject.known[truth > 0][:170]).any()
    assert np.isnan(subject.known[RUNS[5].start :]).all()


def test_a_mark_over_several_cycles_gives_each_of_them(urn):
    truth, mains = urn
    marks = [slice(RUNS[at].start - 9, RUNS[at + 2].stop + 12) for at in (0, 4, 8)]
    labels = labelled("urn", marks, mains)
    assert len(labels.subject.runs) == 9
    assert error(labels, truth) < 0.02


def test_a_programme_keeps_its_quiet_stages_and_leaves_a_lone_heating():
    run = np.repeat([90, 2000, 90, 2000, 90], [60, 60, 120, 50, 60])
    truth = np.tile(np.pad(run, (400, 1250)), 8).astype(np.float32)
    lone = load(len(truth), 2000, [slice(first, first + 150) for first in (1400, 7300, 13500)])
    marks = [slice(first, first + len(run)) for first in range(400, 10_000, 2000)]
    labels = labelled("machine", marks, noisy(truth + lone))
    assert labels.subject.signature.programme
    assert error(labels, truth) < 0.05


@pytest.mark.parametrize("marked", [slice(0, None, 4), slice(1, None, 4)], ids=["long", "short"])
def test_runs_of_another_length_are_taken_in_and_look_alikes_are_not(marked):
    runs = [slice(at, at + (7 if n % 4 else 55)) for n, at in enumerate(range(50, 8000, 210))]
    truth = load(8200, 4400, runs)
    others = load(8200, 2600, [slice(at, at + 7) for at in range(150, 8000, 420)])
    labels = labelled("water heater", runs[marked][:5], noisy(truth + others), 60)
    assert error(labels, truth) < 0.02


def test_a_kettle_does_not_take_an_hour_of_its_own_power(urn):
    truth, mains = np.pad(urn[0], (0, 900)), np.pad(urn[1], (0, 900), "edge")
    mains[4400:4760] += 1200
    assert error(labelled("kettle", RUNS[:5], mains), truth) < 0.02


def test_a_long_run_is_found_under_a_look_alike_that_cycles():
    runs = [slice(at, at + 240) for at in range(100, 9500, 530)]
    truth = load(10_000, 550, runs)
    above = load(10_000, 520, [slice(at, at + 22) for at in range(7, 9900, 71)])
    assert error(labelled("furnace", runs[:10:2], noisy(truth + above), 60), truth) < 0.25


def test_a_load_that_ramps_is_measured_at_its_full_power():
    run = np.concatenate(
        [np.linspace(150, 1500, 22), np.full(300, 1500), np.linspace(1500, 150, 22)]
    )
    truth = np.tile(np.pad(run, (300, 600)), 9)
    marks = [slice(at, at + len(run)) for at in range(300, 6000, 1244)]
    assert error(labelled("heat pump", marks, noisy(truth)), truth) < 0.1


def test_the_check_tells_a_load_that_stands_out_from_one_that_does_not(urn):
    rng = np.random.default_rng(0)
    busy = rng.uniform(200, 3000, 700).repeat(6) + urn[0] / 10
    found, widths = [], []
    for home in (home_of(urn[1]), home_of(busy)):
        subject = from_marks("urn", RUNS[:5], home)
        labels = pseudo_label(subject, home.observed, 0 * home.mains)
        check = cross_checked(subject, RUNS[:5], home, 0 * home.mains)
        found.append(check.found)
        widths.append(spreads_of(labels, check, np.nan_to_num(labels.watts))[-1].above)
    assert found[0] > 0.95
    assert found[1] < 0.5
    assert widths[1] > 2 * widths[0]
    assert cross_checked(subject, RUNS[:1], home, 0 * home.mains) is UNCHECKED


def test_the_model_is_kept_only_if_it_finds_the_marks_and_little_else(urn):
    truth, home = urn[0], home_of(urn[1])
    subject = from_marks("urn", RUNS[:5], home)

    def kept(seen):
        labels = pseudo_label(subject, home.observed, seen)
        return model_is_better(seen, labels, cross_checked(subject, RUNS[:5], home, seen))

    assert kept(0.9 * truth)
    assert not kept(0.5 * truth)
    assert not kept(truth + np.roll(truth, 100))


def test_a_window_never_gives_an_appliance_more_than_the_mains(urn):
    truth, mains = urn
    home = home_of(mains)
    logged = np.where(np.arange(len(truth)) < 2000, truth + 4, np.nan).astype(np.float32)
    subject = from_log("urn", logged, home)
    assert (subject.standby_w, len(subject.runs)) == (4, 10)
    labels = pseudo_label(subject, home.observed, np.zeros(len(truth), np.float32))
    assert error(labels, truth) < 0.02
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
    labels = pseudo_label(from_log("urn", truth, home), home.observed, 0 * home.mains)
    assert np.isnan(labels.watts[2000:]).all()


def test_of_a_long_file_the_days_nearest_to_the_labels_are_used(monkeypatch):
    monkeypatch.setattr(lesson, "_MOST_ROWS", 6 * 8640)
    time = pd.date_range("2024-01-01", periods=20 * 8640, freq="10s", tz="UTC")
    meter = wattsplit.read(pd.Series(100.0 + time.day, time), unit="W")
    marked = np.array([pd.Timestamp(f"2024-01-{day} 12:00Z").timestamp() for day in ("04", "15")])
    site = lesson.site_for(meter, CARD, marked)
    assert np.unique(site.mains[site.observed]).tolist() == [103, 104, 105, 114, 115, 116]


WATTS = st.lists(st.sampled_from([-900, 0, 10, 500, 520, 3000]), min_size=8, max_size=30)


@given(WATTS, st.randoms())
def test_chances_are_those_of_every_choice_of_cycles_that_do_not_overlap(watts, random):
    mains = Mains(np.array(watts, np.float32), 60)
    cycles = Cycles.of(mains, mains.switchings(), 2).take(slice(7))
    spans = [set(range(*own)) for own in zip(cycles.rises.rows, cycles.falls.rows, strict=True)]
    odds, expected, total = np.array([random.uniform(-3, 3) for _ in spans]), 0, 0
    for chosen in np.ndindex(*[2] * len(spans)):
        own = [span for span, taken in zip(spans, chosen, strict=True) if taken]
        weight = np.exp(odds @ chosen) * (not any(a & b for a, b in combinations(own, 2)))
        expected, total = expected + weight * np.array(chosen), total + weight
    assert cycles.chances(odds) == pytest.approx(expected / total)


@settings(max_examples=60, deadline=None)
@given(WATTS, st.data(), st.sampled_from([10, 60, 900]), st.sampled_from(["urn", "dishwasher"]))
def test_any_marks_in_any_mains_give_labels_that_the_mains_has_room_for(watts, data, step, name):
    home = home_of(np.array(watts, float).repeat(data.draw(st.integers(1, 9))), step)
    ends = sorted(data.draw(st.sets(st.integers(0, len(home.mains)), min_size=2, max_size=6)))
    marks = [slice(*own) for own in zip(ends[::2], ends[1::2], strict=False)]
    if subject := from_marks(name, marks, home):
        labels = pseudo_label(subject, home.observed, 0 * home.mains)
        assert 0 <= np.nanmin(labels.watts) <= np.nanmax(labels.watts) <= np.ptp(home.mains)
        assert 0 <= cross_checked(subject, marks, home, 0 * home.mains).found <= 1
