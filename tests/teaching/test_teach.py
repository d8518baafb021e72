"""Teaching from end to end, on simulated homes, with appliances that the built-in model lacks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit import WattsplitError
from wattsplit.methods.unet.network import Shape, UNet
from wattsplit.model import Appliance, Architecture, Model, NetworkCard, builtin_model
from wattsplit.simulate import simulate_home
from wattsplit.splitting import estimate
from wattsplit.teaching import from_marks, stacking, tuning
from wattsplit.training.export import export_network
from wattsplit.training.loop import seeded


def with_load(home, name, watts, rows, every):
    """Return the home with one more load, and that load's runs."""
    rng, load, runs = np.random.default_rng(1), np.zeros(len(home)), []
    for slot in range(5, len(home) - every, every):
        first = slot + rng.integers(every - 2 * rows)
        last = first + rng.integers(rows * 3 // 4, rows * 3 // 2)
        load[first:last] = watts
        runs.append((name, home.index[first], home.index[last]))
    marks = pd.DataFrame(runs, columns=["appliance", "start", "end"])
    return home.assign(mains=home["mains"] + load, **{name: load}), marks


def error_share(model, home, name):
    """Return the error over that of saying "always off"."""
    said = estimate(wattsplit.read(home["mains"]), model)[name]
    return np.abs(said.to_numpy() - home[name]).sum() / home[name].abs().sum()


@pytest.fixture(scope="module", autouse=True)
def briefly():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "BATCHES", 50)
        yield


@pytest.fixture(scope="module")
def fine():
    return with_load(simulate_home(days=6, step=30), "Pottery wheel", 4100, 24, 400)


@pytest.fixture(scope="module")
def coarse():
    home = simulate_home(days=50, step=900)[["mains"]]
    return with_load(home, "sauna", 5200, 8, 110)


@pytest.fixture(scope="module")
def taught(fine, tmp_path_factory):
    home, marks = fine
    done, path = [], tmp_path_factory.mktemp("taught") / "home.wattsplit"
    wattsplit.teach(home["mains"][:"2024-04-10"], marks[:5], progress=done.append).save(path)
    assert done == sorted(done)
    assert done[-1] == 1
    return wattsplit.load_model(path)


def test_five_marks_teach_a_new_appliance_with_a_range_that_holds(taught, fine):
    later = fine[0]["2024-04-11":]
    assert error_share(taught, later, "Pottery wheel") < 0.4
    low, high = wattsplit.split(later["mains"], taught).kwh_range("Pottery wheel")
    true = later["Pottery wheel"].sum() * 30 / 3.6e6
    assert 0 < low < true < high < 3 * true
    assert taught.card.appliances["Pottery wheel"].validated_on is None
    (checked,) = taught.card.findings
    assert (checked.name, checked.evidence["found"] > 0.8) == ("checked", True)


@pytest.mark.parametrize("logged", [False, True])
def test_a_model_that_has_it_right_stays_as_it_is(fine, rule_model, logged, monkeypatch):
    monkeypatch.setattr(tuning, "BATCHES", 2)
    urn, marks = with_load(fine[0][["mains"]][:"2024-04-10"] / 10, "urn", 3000, 12, 400)
    model = rule_model(lambda x: 3000.0 * (x > 2900), {"urn": "load"}, step=30)
    after = wattsplit.teach(urn["mains"], urn[["urn"]] if logged else marks[:5], model)
    assert (after.networks, after.card.training) == (model.networks, model.card.training)
    assert [finding.name for finding in after.card.findings] == ["not_taught"]


def test_all_else_stays_as_it_was(taught, fine):
    readings, before = wattsplit.read(fine[0]["mains"][:"2024-04-08"]), builtin_model()
    after = estimate(readings, taught).drop(columns="Pottery wheel")
    pd.testing.assert_frame_equal(after, estimate(readings, before))
    kept = {"for_homes", "always_on", "credits"}
    assert taught.card.model_dump(include=kept) == before.card.model_dump(include=kept)
    assert "Pottery wheel" not in wattsplit.split(readings, taught).profile.absent


def test_teaching_again_replaces_a_lesson_or_adds_one(taught, fine, monkeypatch):
    monkeypatch.setattr(tuning, "BATCHES", 2)
    monkeypatch.setattr(from_marks, "model_is_better", lambda *_: False)
    home, marks = fine[0][:"2024-04-09"], fine[1][:3]
    again = wattsplit.teach(home["mains"], marks.assign(appliance="pottery-WHEEL"), taught)
    assert (again.appliances, len(again.networks)) == (taught.appliances, len(taught.networks))
    assert again.networks[0].card.lesson == 2
    assert [finding.name for finding in again.card.findings] == ["few_marks", "checked"]
    urn = home["kettle"].rename("urn")
    more, twin = (wattsplit.teach(home["mains"], urn, taught) for _ in range(2))
    assert more.networks[0].card.names == ["urn"]
    assert stacking.starting_point(taught, 30, ["Pottery wheel"]) is taught.networks[1]
    assert more.networks[1:] == taught.networks
    assert more.networks[0].weights == twin.networks[0].weights


def test_a_plugs_log_teaches_a_coarse_meter(coarse):
    home, _ = coarse
    model = wattsplit.teach(home["mains"][:3000], home["sauna"][500:2000])
    assert error_share(model, home[3000:], "sauna") < 0.4
    assert model.card.appliances["sauna"].validated_on == "own data"
    low, high = wattsplit.split(home["mains"][3000:], model).kwh_range("sauna")
    assert high / 3 < low < home["sauna"][3000:].sum() / 4000 < high


def test_marks_in_the_fine_part_of_a_mixed_file_teach_the_fine_network(fine):
    mains, marks = fine[0]["mains"], fine[1][-5:]
    mixed = pd.concat([mains[:"2024-04-11"].resample("15min").mean(), mains["2024-04-12":]])
    assert wattsplit.teach(mixed, marks).networks[0].card.max_step <= 60


def test_a_business_gets_a_model_that_looks_for_its_load(coarse):
    home, marks = coarse
    model = wattsplit.teach(home["mains"] + 30_000, marks[:10])
    parts = wattsplit.split(home["mains"] + 30_000, model).table
    assert list(parts) == ["mains", "sauna", "solar", "always_on", "other"]


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ([("urn", "04-08 09:00", "04-08 08:00")], "ends before it starts"),
        ([("urn", "05-08 09:00", "05-08 09:05")], "covers 2024-04-08 00:00 to 2024-04-08 23:59"),
        ([("urn", "04-08 09:00", "04-08 09:10"), ("Urn", "04-08 09:05", "04-08 09:20")], "overlap"),
        ([("urn", "04-08 12:10", "04-08 12:20")], "has a gap"),
        ([("urn", "04-08 03:00", "04-08 03:10")], "does not rise in 1 of the 1"),
        ([("Other", "04-08 09:00", "04-08 09:10")], "cannot name an appliance"),
        ([("always on", "04-08 09:00", "04-08 09:10")], "cannot name an appliance"),
    ],
)
def test_marks_that_cannot_be_right_are_named(runs, cause):
    time = pd.date_range("2024-04-08", periods=1440, freq="1min", tz="Asia/Tokyo")
    mains = pd.Series(200.0 + np.arange(1440) % 3, time).mask(time.hour == 12)
    rows = [(name, f"2024-{start}", f"2024-{end}") for name, start, end in runs]
    with pytest.raises(WattsplitError, match=cause):
        wattsplit.teach(mains, pd.DataFrame(rows, columns=["appliance", "start", "end"]))


def test_marks_on_another_clock_are_refused(fine):
    home, marks = fine[0][:"2024-04-10"], fine[1][1:10].copy()
    marks[["start", "end"]] -= pd.Timedelta(hours=1)
    with pytest.raises(WattsplitError, match="1 h later than marked"):
        wattsplit.teach(home["mains"], marks)


def test_logs_that_teach_nothing_are_refused(coarse):
    home, _ = coarse
    for log, cause in [
        (home[["sauna"]].shift(freq="400D"), "of the same days"),
        (home[["sauna"]] * 0, "never runs"),
        (home["mains"].rename("sauna"), "same readings as the main meter"),
    ]:
        with pytest.raises(WattsplitError, match=cause):
            wattsplit.teach(home["mains"], log)


def test_another_architecture_is_taught_by_a_new_network_beside_it(coarse, tmp_path):
    home, model = coarse[0], builtin_model()
    changes = {"architecture": Architecture(name="unet", version=999), "settings": {}}
    foreign = model.with_networks(
        replace(n, card=n.card.model_copy(update=changes), weights=b"") for n in model.networks
    )
    wattsplit.teach(home["mains"][:3000], home["sauna"][500:2000], foreign).save(
        tmp_path / "taught"
    )
    model = wattsplit.load_model(tmp_path / "taught")
    assert error_share(model, home[3000:], "sauna") < 0.4
    assert model.card.networks[1:] == foreign.card.networks


def test_lessons_beside_an_hourly_network_keep_quarter_hours(coarse, rule_model, monkeypatch):
    monkeypatch.setattr(tuning, "BATCHES", 1)
    (home, marks), start = coarse, rule_model(lambda x: 0 * x, {"ev": "load"}, step=3600)
    model = wattsplit.train(home[:3000], start_from=start, epochs=1)
    assert error_share(model, home[3000:], "sauna") < 0.4
    hourly = home.resample("1h").mean()
    for name in ("ev", "sauna"):
        model = wattsplit.teach(hourly["mains"], hourly["sauna"].rename(name), model)
    model = wattsplit.teach(home["mains"], marks[:10].assign(appliance="kiln"), model)
    assert [(card.names, card.step) for card in model.card.networks] == [
        (["kiln"], 900),
        (["sauna"], 900),
        (["ev"], 900),
        (["ev"], 3600),
    ]


def test_a_saved_network_that_compares_days_is_still_taught(coarse):
    """The first built-in model has one, as have own models of hourly meters."""
    scales = {"centres": (500,), "spreads": (1000,), "usual_w": (7000,), "standby_w": (0,)}
    shape = Shape(patch=1, widths=(16, 16, 16), day=96, **scales)
    card = NetworkCard(
        step=900, max_step=900, appliances=[Appliance(name="ev", sign="load", on_w=1)]
    )
    with seeded(0):
        network = export_network(UNet(["mains"], shape), shape.on_card(card))
    home, old = coarse[0], Model.of([network], method="unet", seed=0)
    model = wattsplit.teach(home["mains"][:3000], home["sauna"][500:2000], old)
    assert [card.settings["day"] for card in model.card.networks] == [96, 96]
    assert error_share(model, home[3000:], "sauna") < 0.4


def test_a_damaged_model_is_refused(fine):
    home = fine[0]
    model = builtin_model()
    broken = tuple(replace(network, weights=b"none") for network in model.networks)
    with pytest.raises(WattsplitError, match="weights do not match"):
        wattsplit.teach(home["mains"], home["Pottery wheel"], replace(model, networks=broken))


def test_training_from_a_model_keeps_its_step_and_its_other_appliances(fine):
    home = fine[0][["mains", "Pottery wheel", "kettle"]].rename(columns={"kettle": "Kettle"})
    model = wattsplit.train(home[:"2024-04-10"], start_from=builtin_model(), epochs=1)
    own = model.networks[0].card
    assert (own.names, own.step) == (["Pottery wheel", "kettle"], model.networks[1].card.step)
    assert model.networks[1:] == builtin_model().networks
    assert model.card.appliances["kettle"].validated_on == "own data"
    assert error_share(model, home["2024-04-11":], "Pottery wheel") < 0.4
    with pytest.raises(WattsplitError, match="always starts from nothing"):
        wattsplit.train(home, method="cnn-bilstm", start_from=builtin_model())


def test_the_command(coarse, cli, tmp_path):
    home, marks = coarse
    meter, runs, model = (tmp_path / name for name in ("meter.csv", "runs.csv", "my.wattsplit"))
    home.rename(columns={"sauna": "[b]sauna"}).to_csv(meter)
    marks[:10].drop(columns="appliance").to_csv(runs, sep=";", index=False)
    assert "is an input" in cli("teach", meter, runs, "-o", runs).stderr
    result = cli("teach", meter, runs, "-o", model, "--appliance", "[b]sauna")
    assert result.returncode == 0, result.stderr
    assert "[b]sauna" in result.stdout
    before = result.stdout.partition("[b]sauna")[2].split()[0]
    assert before == "-", "the file's own sub-meter is no estimate"
    renamed = home.rename(columns={"sauna": "[b]sauna"})
    assert error_share(wattsplit.load_model(model), renamed, "[b]sauna") < 0.25
