from unittest import mock

import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit import Stream
from wattsplit.insight import find_insights
from wattsplit.second_look import view
from wattsplit.simulate import simulate_home
from wattsplit.splitting import SiteProfile, looking, split_readings


def without_second_look(meter, **options):
    with mock.patch.object(looking, "step_to_look_at", return_value=None):
        return wattsplit.split(meter, **options)


def unnamed(split):
    return [name for name, part in split.parts.items() if part.source == "discovered"]


def test_a_recurring_load_becomes_a_part_with_a_range_and_a_description(kit, home, split):
    name, true = kit.part_of(split, home["pump"]), home["pump"].sum() / 60_000
    assert name == "load_1100w"
    assert kit.accuracy(split[name], home["pump"]) > 0.9
    low, high = split.kwh_range(name)
    assert true / 3 < low < true < high < 2 * true
    said = split.to_dict()["appliances"][name]
    assert said["source"] == "discovered"
    assert said["description"].startswith("1.1 kW for about 4 hours, once a day, mostly at 09:00")
    assert (split.table.drop(columns="mains").sum(axis=1) - split["mains"]).abs().max() < 0.1
    assert (split["other"] > -0.1).all()


def test_a_loads_runs_are_counted_once_and_its_routine_gives_its_use(home, split):
    routines = (own for own in find_insights(split) if own.name == "routine")
    (said,) = (own for own in routines if own.part == "load_1100w")
    assert "runs" not in said.evidence
    assert said.evidence["kwh_a_day"] == pytest.approx(home["pump"].mean() * 24 / 1000, rel=0.1)


def test_a_machine_has_the_same_id_in_another_file(kit):
    other = kit.home(2, step=10)
    assert kit.part_of(wattsplit.split(other["mains"]), other["pump"]) == "load_1100w"


@pytest.mark.parametrize("step", [10, 60, 900])
def test_noise_and_a_flat_line_have_no_loads(step):
    time = pd.date_range("2024-04-01", periods=6 * 86400 // step, freq=f"{step}s")
    noise = np.random.default_rng(0).lognormal(6, 0.5, len(time))
    for watts in (noise, 0 * noise + 300, 0 * noise):
        assert not wattsplit.split(pd.Series(watts, time)).profile.loads


def test_a_water_heater_takes_its_name_and_is_booked_once(kit):
    rng, table = np.random.default_rng(3), simulate_home(14, 60, 3, low_volts=True)
    draws = [(7.5, 40), (13, 9), (19, 25), (22, 12), (3, 6)]
    heater = sum(kit.daily(table.index, rng, 4400, *draw) for draw in draws)
    before, after = (way(table["mains"] + heater) for way in (without_second_look, wattsplit.split))
    assert after.parts["water_heater"].loads
    gained, had = (kit.accuracy(own["water_heater"], heater) for own in (after, before))
    assert gained > max(0.9, had + 0.15)
    mistaken = ["heat_pump", "space_heater", "air_conditioner", "ev"]
    assert after.table[mistaken].sum().sum() <= before.table[mistaken].sum().sum() / 2
    assert after["water_heater"].sum() == pytest.approx(heater.sum(), rel=0.1)

    denied = wattsplit.split(table["mains"] + heater, has_not=["water_heater"])
    assert not denied["water_heater"].any()
    assert kit.part_of(denied, heater) in unnamed(denied)
    assert "water heater" not in denied.description(kit.part_of(denied, heater))


def test_a_business_gets_its_large_load_from_quarter_hours(kit, workshop):
    rng = np.random.default_rng(0)
    kiln = kit.daily(workshop.index, rng, 24_000, 13, 200)
    split = wattsplit.split(kiln + rng.normal(9000, 400, len(kiln)), site="business")
    assert unnamed(split) == ["load_24000w"]
    assert kit.accuracy(split["load_24000w"], kiln) > 0.85


def test_on_a_coarse_meter_an_unnamed_load_takes_only_from_other(kit):
    table = kit.home(1, days=30, step=300)
    before, after = without_second_look(table["mains"]), wattsplit.split(table["mains"])
    kept = [name for name in before.parts if name != "other"]
    assert unnamed(after)
    pd.testing.assert_frame_equal(after.table[kept], before.table[kept])


def test_a_stored_profile_gives_the_same_rows_from_any_part_of_the_file(home, split):
    profile = SiteProfile.model_validate_json(split.profile.model_dump_json())
    again = split_readings(split.readings, split.model, profile=profile)
    pd.testing.assert_frame_equal(again.table, split.table)
    middle = split_readings(wattsplit.read(home["mains"][1447:]), split.model, profile=profile)
    columns, rows = ["fridge", "kettle", *unnamed(split)], slice("2024-04-11", None)
    assert (middle.table[columns][rows] - split.table[columns][rows]).abs().max().max() < 0.5


def streamed(mains, **options):
    tables = []
    stream = Stream(on_final=tables.append, tz="Europe/London", **options)
    stream.extend(mains)
    stream.flush()
    return stream, pd.concat(tables)


def test_a_stream_with_the_profile_equals_the_split(home, split):
    mains = home["mains"][: 2 * 1440].copy()
    mains[700:760] = np.nan
    whole = split_readings(wattsplit.read(mains), split.model, profile=split.profile)
    stream, rows = streamed(mains, profile=split.profile, delay="full", step=60)
    assert "load_1100w" in stream.energy
    assert rows["load_1100w"].max() > 1000
    assert (rows - whole.table[rows.columns]).abs().max().max() < 0.5


def test_a_stream_books_a_run_before_it_ends(kit, home, split):
    day = home["2024-04-10 07:00":"2024-04-10 15:00"]
    _, rows = streamed(
        day["mains"], profile=split.profile, history=home[:"2024-04-10 06:59"], step=60
    )
    assert kit.accuracy(rows["load_1100w"], day["pump"]) > 0.85


def test_the_emporia_water_heater_is_found_beside_a_cycling_heat_pump(kit, data_dir):
    circuits = wattsplit.split(
        wattsplit.read(data_dir / "exports" / "emporia" / "Barn-1MIN.csv", date_order="mdy")
    )
    unaided = wattsplit.split(circuits["mains"])
    assert kit.accuracy(unaided["water_heater"], circuits["water_heater"]) > 0.8


def test_a_real_fridge_comes_out_better_on_a_second_look(kit, data_dir):
    site = wattsplit.read(data_dir / "sites" / "ukdale_1.parquet").table.dropna(subset="fridge")
    before, after = (way(site["mains"])["fridge"] for way in (without_second_look, wattsplit.split))
    assert kit.accuracy(after, site["fridge"]) > kit.accuracy(before, site["fridge"]) + 0.01


def test_gaps_in_the_readings_do_not_change_the_fridges_energy_on_a_second_look():
    mains = simulate_home(days=9, step=60, seed=1)["mains"]
    mains[mains.index.day % 3 > 0] = float("nan")
    before, after = (way(mains)["fridge"] for way in (without_second_look, wattsplit.split))
    assert not before.equals(after)
    assert after.sum() == pytest.approx(before.sum(), rel=0.03)


def test_an_unnamed_load_does_not_take_an_appliance_that_the_network_half_knows():
    table = simulate_home(days=6, step=8, seed=3)  # its dishwasher is rated as its kettle is
    before, after = (way(table["mains"]) for way in (without_second_look, wattsplit.split))
    assert before["dishwasher"].sum() > 0.3 * table["dishwasher"].sum()
    assert after["dishwasher"].sum() > 0.9 * before["dishwasher"].sum()


def test_a_business_is_read_through_only_if_a_sample_of_its_days_shows_a_load(kit):
    time = pd.date_range("2024-04-01 17:20", periods=120 * 1440, freq="1min", tz="UTC")
    rng = np.random.default_rng(0)
    rest = pd.Series(rng.normal(9000, 400, len(time)), time)
    kiln = kit.daily(time, rng, 24_000, 22, 300)  # its runs pass midnight, where days are spliced
    with mock.patch.object(view, "Pairs", wraps=view.Pairs) as paired:
        assert not wattsplit.split(rest, site="business").profile.loads
    assert sum(len(call.args[0]) for call in paired.call_args_list) < len(time) / 4
    split = wattsplit.split(rest + kiln, site="business")
    assert unnamed(split) == ["load_24000w"]
    assert kit.accuracy(split["load_24000w"], kiln) > 0.95


def test_a_car_is_followed_by_the_quarter_hour_in_a_split_and_in_a_stream(kit):
    rng, home = np.random.default_rng(4), simulate_home(21, 900, 4)["mains"]
    car = kit.daily(home.index, rng, 7200, 19.6, 170) * (np.arange(len(home)) // 96 % 7 % 3 == 0)
    before, after = without_second_look(home + car), wattsplit.split(home + car)
    assert after.parts["ev"].loads
    assert kit.accuracy(after["ev"], car) > max(0.95, kit.accuracy(before["ev"], car) + 0.03)
    low, high = after.kwh_range("ev")
    assert low < car.sum() / 4000 < high
    assert not wattsplit.split(home + car, has_not=["ev"])["ev"].any()
    _, rows = streamed(home + car, profile=after.profile, delay="full", step=900)
    assert (rows - after.table[rows.columns]).abs().max().max() < 0.5
