"""Files that could be read in two ways give their right total, a question or a refusal."""

import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError, read
from wattsplit.formats import UnclearError

RNG = np.random.default_rng(0)
TIME = pd.date_range("2024-05-13", periods=10 * 96, freq="15min", name="Date")
ROW, HOUR = np.arange(len(TIME)), (TIME.hour + TIME.minute / 60).to_numpy()
USE = ((0.2 + RNG.gamma(0.6, 0.6, len(TIME))) / 4).round(3)
SUN = np.sin((HOUR - 6) * np.pi / 12).clip(min=0) * RNG.uniform(0.4, 0.8, 10).repeat(96)
NET = (USE - SUN).round(3)
TAKEN, GIVEN = NET.clip(min=0), (-NET).clip(min=0)
NIGHT = (HOUR < 7) | (HOUR >= 23)


def totals(readings):
    return pytest.approx((readings.import_kwh, readings.export_kwh), rel=0.01, abs=0.4)


def answered(load, content, **answer):
    """Read a file, with this answer if that is asked for."""
    try:
        return load(content)
    except UnclearError as error:
        asked = error
    assert answer[asked.option] in asked.choices
    return load(content, **answer)


def since(period, kwh):
    return pd.Series(kwh, TIME).groupby(TIME.floor(period)).cumsum().round(3)


@pytest.mark.parametrize("days", [1, 2, 3, 5])
@pytest.mark.parametrize("every", [1, 4])
@pytest.mark.parametrize("start", [0, 3.2])
def test_a_net_register_near_zero_is_never_summed(load, days, every, start):
    dial = pd.Series(start + np.append(0, NET[:-1].cumsum()), TIME)[: days * 96 : every]
    moves = np.diff(dial)
    readings = answered(load, dial.rename("Energy (kWh)").to_csv(), kind="counter")
    assert totals(readings) == (moves.clip(min=0).sum(), -moves.clip(max=0).sum())


@pytest.mark.parametrize("kwh", [NET, 0.1 - SUN, 0.3 - 0.25 * np.cos(HOUR * np.pi / 12)])
def test_a_smooth_load_is_no_register(load, kwh):
    assert totals(load({"Energy (kWh)": kwh})) == (kwh.clip(min=0).sum(), -kwh.clip(max=0).sum())


@pytest.mark.parametrize("every", [1, 16, 24])
@pytest.mark.parametrize("decimals", [3, 0])
def test_a_counter_that_starts_again_each_day(load, every, decimals):
    dial = since("D", USE)[every - 1 :: every].round(decimals)
    readings = answered(load, dial.rename("Energy (kWh)").to_csv(), kind="counter")
    assert totals(readings) == (dial.groupby(dial.index.day).max().sum() - dial.iloc[0], 0)


@pytest.mark.parametrize("every", [1, 2], ids=["quarters", "half-hours"])
@pytest.mark.parametrize("late", ["0min", "15min"], ids=["start stamps", "end stamps"])
@pytest.mark.parametrize("kind", [None, "counter"])
def test_a_counter_that_starts_again_each_hour(load, every, late, kind):
    dial = since("h", USE)[every - 1 :: every].shift(freq=late)
    readings = load(dial.rename("Energy (kWh)").to_csv(), kind=kind)
    assert readings.import_kwh == pytest.approx(USE[every:].sum())


def test_a_load_that_runs_in_the_second_half_of_each_hour_is_no_such_counter(load):
    kwh = USE[::2] / 4 + 0.5 * (ROW[:480] % 2)
    readings = answered(load, pd.Series(kwh, TIME[::2], name="kWh").to_csv(), kind="interval")
    assert readings.import_kwh == pytest.approx(kwh.sum())


@pytest.mark.parametrize("rows", [[1, 3], [*range(1, 8)]])
@pytest.mark.parametrize("on_top", [0, 1])
def test_yesterdays_total_counts_once_however_it_comes_back(load, rows, on_top):
    days = since("D", USE).to_numpy(copy=True).reshape(10, 96)
    days[1:, rows] = days[:-1, -1:] + on_top * days[1:, rows]
    assert totals(load({"Energy (kWh)": days.ravel()})) == (USE.sum(), 0)


@pytest.mark.parametrize("share", [0.8, 0.1])
def test_a_reset_that_takes_two_rows_adds_nothing(load, share):
    dial = since("D", USE) * np.where((ROW % 96 == 95) & (ROW < 900), share, 1)
    assert totals(load({"Today (kWh)": dial})) == (USE[ROW % 96 < 95].sum(), 0)


def test_a_coarse_net_register_keeps_its_import_and_export_apart(load):
    dial = np.floor(5000 + NET.cumsum())
    moves = np.diff(dial[::4])
    readings = load(pd.Series(dial, TIME, name="kWh")[::4].to_csv())
    assert totals(readings) == (moves.clip(min=0).sum(), -moves.clip(max=0).sum())


@pytest.mark.parametrize("changed", [ROW > 30, ROW > 480, ROW > 900, abs(ROW - 480) < 200])
@pytest.mark.parametrize(("unit", "before", "after"), [("kWh", 1, 1000), ("Wh", 1000, 1)])
def test_a_unit_that_changes_unannounced_is_refused(load, changed, unit, before, after):
    scale = np.where(changed, after, before)
    for values in (USE, 800 + USE.cumsum())[: 1 + changed[-1]]:
        with pytest.raises(WattsplitError, match="as if its unit changed"):
            load({f"Energy ({unit})": values * scale})


@pytest.mark.parametrize(
    "watts",
    [
        np.where(abs(ROW - 480) < 40, RNG.uniform(0.1, 2, len(ROW)), USE * 4000),
        np.where(ROW > 900, 7000, 3) * RNG.uniform(0.95, 1.05, len(ROW)),
    ],
    ids=["a power cut", "a charger"],
)
def test_a_standby_is_no_change_of_unit(load, watts):
    assert totals(load({"Power (W)": watts})) == (watts.sum() / 4000, 0)


@pytest.mark.parametrize(("unit", "scale"), [("Wh", 1000), ("kW", 4)])
def test_a_unit_that_changes_in_the_header_or_its_column_is_followed(load, unit, scale):
    late = ROW >= 480
    table = pd.DataFrame({"Usage": USE * np.where(late, scale, 1)}, TIME)
    headed = table[~late].add_suffix(" (kWh)").to_csv()
    headed += table[late].add_suffix(f" ({unit})").to_csv()
    for text in (headed, table.assign(Unit=np.where(late, unit, "kWh")).to_csv()):
        assert totals(load(text)) == (USE.sum(), 0)


@pytest.mark.parametrize(
    ("title", "columns", "column"),
    [
        ("", {"Usage (L)": USE}, None),
        ("", {"Wasserverbrauch": USE}, None),
        ("", {"Usage (m³)": USE}, "Usage (m³)"),
        ("", {"Usage": USE, "Unit": "L"}, None),
        ("", {"Type": "Water", "Usage": USE}, None),
        ("Einheit: Liter\n", {"Verbrauch": USE}, None),
        ("Service,Natural Gas\n", {"Usage": USE}, None),
    ],
)
def test_gas_and_water_are_refused_whatever_unit_is_given(load, title, columns, column):
    with pytest.raises(WattsplitError, match="gas, heat or water"):
        load(title + pd.DataFrame(columns, TIME).to_csv(), unit="kWh", column=column)


@pytest.mark.parametrize("title", ["British Gas", "Services,Electricity,Gas"])
def test_a_supplier_of_gas_may_sell_electricity(load, title):
    text = f"{title}\n\n" + pd.Series(USE, TIME, name="Usage").to_csv()
    assert totals(load(text, unit="kWh")) == (USE.sum(), 0)


@pytest.mark.parametrize(
    ("period", "stamp"), [("D", "0h"), ("D", "23:59:00"), ("D", "24h"), ("h", "59min")]
)
def test_rows_that_sum_up_others_count_once(load, period, stamp):
    rows = pd.Series(USE, TIME, name="Usage (kWh)")
    sums = rows.resample(period).sum().shift(freq=pd.Timedelta(stamp))
    readings = load(pd.concat([rows, sums]).sort_index(kind="stable").to_csv())
    assert (readings.import_kwh, readings.step) == (pytest.approx(USE.sum()), 900)


@pytest.mark.parametrize("header", ["Total", "Total usage"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_total_that_holds_the_export_is_not_the_import(load, header, sign):
    taken = USE + 1
    word = header.removeprefix("Total")
    columns = {f"Peak{word}": taken * ~NIGHT, f"Off-peak{word}": taken * NIGHT, "Export": GIVEN}
    readings = load(columns | {header: taken + sign * GIVEN}, unit="kWh")
    assert totals(readings) == (taken.sum(), GIVEN.sum())


@pytest.mark.parametrize(("header", "into", "out"), [("Type", "C", "G"), ("Direction", 1, 2)])
def test_unknown_labels_that_swap_with_the_sun_are_asked_about(load, header, into, out):
    columns = {"Energy (kWh)": abs(NET), header: np.where(NET < 0, out, into)}
    assert totals(answered(load, columns, meter=f"{into}-{out}")) == (TAKEN.sum(), GIVEN.sum())


def test_labels_that_swap_by_the_clock_are_not(load):
    assert totals(load({"kWh": USE, "Band": np.where(NIGHT, "X", "Y")})) == (USE.sum(), 0)


def test_an_unknown_column_that_outgrows_the_import_is_asked_about(load):
    days = pd.DataFrame({"Import (kWh)": TAKEN, "Giao (kWh)": 3 * GIVEN}, TIME).resample("D").sum()
    readings = answered(load, days.to_csv(), column="Import (kWh)-Giao (kWh)")
    assert totals(readings) == (TAKEN.sum(), 3 * GIVEN.sum())


def test_no_sum_is_offered_of_a_column_and_its_multiple(load):
    with pytest.raises(UnclearError) as caught:
        load({"Raw (kWh)": USE, "Adjusted (kWh)": USE * 1.03})
    assert not any("+" in choice for choice in caught.value.choices)


@pytest.mark.parametrize("rows", [slice(24, 73), (HOUR >= 6) & (HOUR <= 18)])
def test_an_inverter_that_logs_only_by_day_is_asked_about(load, rows):
    watts = pd.Series(SUN * 4000, TIME, name="Pac (W)")[rows]
    assert totals(answered(load, watts.to_csv(), multiplier="-1")) == (0, watts.sum() / 4000)


@pytest.mark.parametrize("junk", [[-999] * 30, [-8888], [64100, 63020, 65100], 1e8 + ROW[:80]])
def test_junk_among_export_is_a_gap(load, junk):
    watts, rest = NET * 4000, NET[len(junk) :]
    watts[: len(junk)] = junk
    expected = rest.clip(min=0).sum(), -rest.clip(max=0).sum()
    assert totals(load({"Power (W)": watts})) == expected


@pytest.mark.parametrize("logged", [(ROW < 40) | (ROW > 920), ROW % 90 < 50])
def test_a_meter_that_is_polled_holds_no_load_through_its_outages(load, logged):
    table = pd.DataFrame({"last_changed": TIME, "Grid (W)": USE * 4000})[logged]
    lost = USE[:-1][logged[:-1] & ~logged[1:]].sum()  # nobody knows how long these lasted
    assert totals(load(table.to_csv(index=False))) == (USE[logged].sum() - lost, 0)


def test_a_street_named_mains_is_no_site(tmp_path):
    for name, kwh in (("Mains Road 4", USE), ("Mill Lane 2", USE[::-1] / 2)):
        pd.Series(kwh, TIME, name="kWh").to_csv(tmp_path / f"{name}.csv")
    with pytest.raises(UnclearError, match="cover the same times"):
        read(tmp_path)
    (tmp_path / "Mains Road 4.csv").rename(tmp_path / "mains_2024.csv")
    assert read(tmp_path).appliances == ["Mill Lane 2"]


@pytest.mark.parametrize("directions", [(20, 1), (20, 4), (20, 19), (4, 1), (4, 19), (20, 4, 1)])
def test_any_two_of_green_buttons_flows_give_import_and_export(load, directions):
    taken, given = (kwh.reshape(10, 96).sum(axis=1) * 1000 for kwh in (TAKEN, GIVEN))
    flows = {1: taken, 19: given, 4: taken - given, 20: taken + given}
    feed = ""
    for direction in directions:
        feed += f"<ReadingType><uom>72</uom><flowDirection>{direction}</flowDirection>"
        feed += "</ReadingType><IntervalBlock>"
        for day, wh in enumerate(flows[direction]):
            period = f"<duration>86400</duration><start>{(19_856 + day) * 86400}</start>"
            feed += f"<IntervalReading><timePeriod>{period}</timePeriod>"
            feed += f"<value>{wh:.0f}</value></IntervalReading>"
        feed += "</IntervalBlock>"
    assert totals(load(f"<feed>{feed}</feed>")) == (TAKEN.sum(), GIVEN.sum())
