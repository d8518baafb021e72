import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError
from wattsplit.benchmark import Protocol, load_protocol, run_benchmark
from wattsplit.methods import Method
from wattsplit.methods.baselines.no_meter import ALWAYS_OFF
from wattsplit.simulate import simulate_home

NORTH, SOUTH = (simulate_home(6, 300, seed)[["mains", "fridge", "dishwasher"]] for seed in (0, 1))
SITES = {"north": NORTH, "south": SOUTH}
DAYS = [f"{day:%Y-%m-%d}" for day in NORTH.index[::288]]


def run(sites=SITES, methods=(), adapt=False, **keys):
    protocol = Protocol(**{"name": "mine", "train": ["north"], "test": ["south"]} | keys)
    return run_benchmark(sites, methods, protocol=protocol, seeds=1, adapt=adapt)


def test_dates_step_appliances_and_thresholds_are_followed_with_one_training():
    given = []

    def spy(data, *more):
        given.append(data)
        return ALWAYS_OFF.fit(data, *more)

    result = run(
        methods=Method(spy, ALWAYS_OFF.settings),
        train=[{"site": "north", "end": DAYS[2]}],
        test=[
            "south",
            {"site": "north", "start": DAYS[3], "end": DAYS[3]},
            {"site": "north", "start": f"{DAYS[4]} 06:00", "end": f"{DAYS[4]} 18:00"},
        ],
        step=900,
        appliances=["Fridge"],
        thresholds={"fridge": 33},
    )
    ((site,),) = (data.sites for data in given)
    np.testing.assert_allclose(site.mains, NORTH["mains"][: DAYS[2]].resample("15min").mean(), 1e-5)
    scores = result.table.query("method == 'spy'").set_index("site")
    assert scores["hours"].to_dict() == {"south": 144, "north (2)": 24, "north (3)": 12}
    assert scores["true_kwh"].iloc[1] == pytest.approx(NORTH["fridge"][DAYS[3]].sum() / 12000)
    assert scores[["appliance", "on_w"]].to_numpy().tolist() == [["Fridge", 33]] * 3
    assert result.protocol == "mine"


@pytest.mark.parametrize(
    "keys",
    [
        {"test": ["north"]},
        {"test": ["copy"]},
        {
            "train": [{"site": "north", "end": DAYS[3]}],
            "test": [{"site": "north", "start": DAYS[3]}],
        },
    ],
)
def test_training_on_a_test_period_is_refused_even_when_adapting(keys):
    with pytest.raises(WattsplitError, match="both tested on and trained on"):
        run(SITES | {"copy": NORTH.resample("15min").mean()}, adapt=True, **keys)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"train": ["north", "east"]}, "east is missing"),
        ({"step": 6}, "step to 5 min in place of 6 s"),
        ({"appliances": ["fridge", "kettle"]}, "south cannot be scored on kettle"),
    ],
)
def test_data_that_falls_short_is_refused_or_named_as_adapted(keys, said):
    with pytest.raises(WattsplitError, match=f"{said}.*`adapt`"):
        run(**keys)
    result = run(adapt=True, **keys)
    assert result.protocol == "mine (adapted)"
    assert said in repr(result)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('train = ["north"]\ntests = ["south"]', "tests is no key. Use name, train, test"),
        ('train = "north"\ntest = ["south"]', "train must be a list"),
        ('train = ["north"]\ntest = []', "test: "),
        ('train = ["north"]\ntest = [{site = "south", from = 2024}]', "Use site, start, end"),
        ('train = ["north"]\ntest = [{site = "south", end = "1/4/24"}]', "entry 1: .* no date"),
        ('train = ["north"]\ntest = [{site = "south", end = 2001}]', "no readings from"),
        ('train = ["north"]\ntest = ["south"]\nstep = "6s"', "step: "),
        ('train = ["north"]\ntest = ["south"]\nthresholds.fridg = 5', "threshold for 'fridg'"),
        ('train = ["north"]\ntest = ["west"]', "needs west"),
        ("train = [", "not valid TOML"),
        pytest.param("a = " + "[" * 9000, "not valid TOML", id="deep"),
    ],
)
def test_a_faulty_file_gets_one_line(text, said, tmp_path):
    (path := tmp_path / "p.toml").write_text(text, "utf-8-sig")
    with pytest.raises(WattsplitError, match=said) as caught:
        run_benchmark(SITES, [], protocol=path)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "other", "mains", "houses", "tested"),
    [
        ("redd", "ukdale", "mains", 6, "REDD house_1"),
        ("ukdale", "redd", "aggregate", 5, "UK-DALE house_2"),
    ],
)
def test_a_shipped_protocol_runs_on_the_publishers_folders(
    name, other, mains, houses, tested, tmp_path
):
    protocol = load_protocol(name)
    seconds = 1303084800 + 6 * np.arange(2400)
    for house in range(1, houses + 1):
        (folder := tmp_path / f"house_{house}").mkdir()
        on = np.random.default_rng(house).random((len(protocol.appliances), 48)) < 0.3
        loads = 2500 * on.repeat(50, axis=1)
        channels = {mains: loads.sum(0) + 90} | dict(zip(protocol.appliances, loads, strict=True))
        (folder / "labels.dat").write_text("".join(f"{n} {c}\n" for n, c in enumerate(channels, 1)))
        for n, watts in enumerate(channels.values(), 1):
            pd.Series(watts, seconds).to_csv(folder / f"channel_{n}.dat", sep=" ", header=False)
    result = run_benchmark(tmp_path, [], protocol=name, seeds=1)
    (only,) = result.runs
    assert (result.protocol, only.site, only.on_w) == (name, tested, protocol.thresholds)
    assert len(result.training[tested]) == houses - 1
    with pytest.raises(WattsplitError, match=f"needs {other}_"):
        run_benchmark(tmp_path, [], protocol=other)
