"""The figures of one split agree with each other, in the JSON, the terminal and the report.

Each of the three is read back as a user sees it, and put to the same identities.
"""

import html
import json
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError
from wattsplit.appliances import label, spoken
from wattsplit.cli.app import app
from wattsplit.simulate import simulate_home

DATA = Path(os.environ.get("WATTSPLIT_DATA", "nowhere"))
TARIFFS = Path(__file__).parents[1] / "examples/tariffs"
ROWS_OF_A_SITE = {True: 40_000, False: 4_000}  # by whether its step is under a quarter hour
NUMBER = r"-?[£$]?\d[\d,]*(?:\.\d+)?"
DAYS_IN = {"day": 1, "week": 7, "month": 30.44, "year": 365.25}
MINUTES_IN = {"s": 1 / 60, "min": 1, "h": 60}


@dataclass
class Shown:
    """What one output says. `parts` has `kwh`, `low`, `high`, `share` and `cost`, by label."""

    parts: pd.DataFrame
    net_kwh: float
    import_kwh: float
    export_kwh: float
    bill: float
    sentences: list[str]
    error: float  # of a figure, from rounding, as a share of it


def numbers(text):
    text = html.unescape(text).replace("\N{MINUS SIGN}", "-")
    return [float(re.sub("[£$,]", "", found)) for found in re.findall(NUMBER, text)]


def number(text, default=np.nan):
    return next(iter(numbers(text)), default)


def title(name, measured=()):
    guess = name in ("heat_pump", "space_heater") and name not in measured
    return "Heating" if guess else label(name)


def measured_in(summary):
    return [name for name, own in summary["appliances"].items() if own["source"] == "measured"]


def table(rows):
    columns = ["kwh", "low", "high", "share", "cost"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns, dtype=float)


def in_json(summary):
    parts, bill = summary["appliances"] | {"other": summary["other"]}, summary["bill"]
    keys = "kwh", "kwh_low", "kwh_high", "share", "cost"
    titles = {name: title(name, measured_in(summary)) for name in parts}
    rows = {titles[n]: [own[key] for key in keys] for n, own in parts.items() if own["found"]}
    totals = summary["mains"]["kwh"], bill["import_kwh"], bill["export_kwh"], bill["total"]
    said = [each["message"] for each in (*summary["things_to_do"], *summary["insights"])]
    return Shown(table(rows), *totals, said, 1e-5)


def in_terminal(text, measured):
    rows, text = {}, text.partition("\nWhat changed\n")[0]
    row = r"^(\S.*?) [ *]+(\S+) +(?:(\S+) to (\S+)|measured) +(\S+%|-) +(\S+)$"
    for name, kwh, low, high, *cells in re.findall(row, text, re.M):
        cells = kwh, low or kwh, high or kwh, *cells
        rows[title(name, measured)] = np.array([*map(number, cells)]) / [1, 1, 1, 100, 1]
    lines = ("mains ", "import, ", "export, ", "total ")
    totals = (re.search(rf"^{start} *({NUMBER})", text, re.M) for start in lines)
    totals = (number(found[1]) if found else 0 for found in totals)
    return Shown(table(rows), *totals, re.findall(r"^(?:-|\d\.) (.*)", text, re.M), 1e-3)


def words(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def section(page, name):
    found = re.search(f'<section id="{name}".*?</section>', page, re.S)
    return found[0] if found else ""


def table_rows(markup):
    """Yield each row's name, and the words of its cells."""
    for name, rest in re.findall(r'<th scope="row".*?>(.*?)</th>(.*?)</tr>', markup, re.S):
        yield name, [words(cell) for cell in re.findall("<td.*?>(.*?)</td>", rest, re.S)]


def in_report(page):
    rows, in_gaps = {}, 0
    for name, (_, share, kwh, bounds, cost, _) in table_rows(section(page, "parts")):
        if part := re.search("<bdi>(.*)</bdi>", name):
            low, high = numbers(bounds) or [number(kwh)] * 2
            rows[html.unescape(part[1])] = number(kwh), low, high, number(share) / 100, number(cost)
        in_gaps += number(kwh) if name.startswith("In gaps") else 0
    lede = words(re.search('<p class="lede">.*?</p>', page, re.S)[0])
    taken, sent = (re.search(rf"{verb} (\S+) kWh", lede) for verb in ("(?:took|used)", "sent"))
    flows = number(taken[1]), number(sent[1]) if sent else 0
    listed = section(page, "things-to-do") + section(page, "findings")
    sentences = [words(p) for p in re.findall("<p>.*?</p>", listed, re.S)]
    return Shown(table(rows), number(kwh) - in_gaps, *flows, number(cost), sentences, 6e-3)


def check_any_output(shown, summary, watts):
    """The identities among the parts, the meter, the bill and the findings."""
    parts, bill = shown.parts, summary["bill"]
    slack = 0.06 + shown.error * (parts["kwh"].abs().sum() + shown.import_kwh)
    explained = "unexplained_generation" not in [note["name"] for note in summary["findings"]]
    in_gaps = bill["gap_import_kwh"] - bill["gap_export_kwh"]
    loads = parts[(parts["kwh"] > 0) | (parts.index == label("other"))]
    used = loads["kwh"].sum()

    assert parts["kwh"].sum() == pytest.approx(shown.net_kwh, abs=slack)
    assert shown.import_kwh - shown.export_kwh == pytest.approx(shown.net_kwh + in_gaps, abs=slack)
    unshared = bill["standing_charge"] + bill["gap_cost"]
    assert parts["cost"].sum() + unshared == pytest.approx(shown.bill, abs=0.005)
    assert (parts["low"] <= parts["kwh"]).all() and (parts["kwh"] <= parts["high"]).all()
    assert parts.loc[label("other"), "high"] <= used + slack
    assert parts["share"].sum() <= 1 + 0.01 * len(parts)
    if explained and used > 0:
        assert used + in_gaps >= shown.import_kwh - slack - 0.002 * used
        assert (loads["high"] <= used + slack).all() and (
            loads["low"].drop("Battery", errors="ignore") >= -slack
        ).all()
        assert np.allclose(loads["share"].fillna(0), loads["kwh"] / used, atol=0.02 + slack / used)
    hidden = bill["export_kwh"] or {"Solar", "Battery"} & {*parts.index}
    if "Always on" in parts.index and not hidden:
        kwh, high = parts.loc["Always on", ["kwh", "high"]]
        floors = (
            watts["mains"].resample("5min").mean().resample("24h", origin="epoch").quantile(0.1)
        )
        assert (
            high <= max(kwh, 1.05 * floors.mean() * hours_of(summary, "always_on") / 1000) + slack
        )
    for name, own in summary["appliances"].items():
        for sentence in shown.sentences if own["found"] else ():
            if sentence.lower().startswith((spoken(name).lower(), f"the {title(name)} ".lower())):
                check_routine(sentence, own["kwh"], summary, name)


def hours_of(summary, name):
    """Return the most time in which a part can have been seen."""
    periods = summary["appliances"][name], summary
    own, whole = ((pd.Timestamp(p["end"]) - pd.Timestamp(p["start"])) for p in periods)
    return min(own, whole * summary["coverage"]) / pd.Timedelta(hours=1)


def check_routine(sentence, kwh, summary, name):
    """Runs times a typical run fit in the day, and come near what the part used."""
    energy = rf"({NUMBER}) (k?)Wh"
    pattern = rf"runs about (.*?) a (day|week|month|year)\b.* takes (\S+) (\w+) and {energy}"
    if found := re.search(pattern, sentence):
        times = {"once": 1, "twice": 2}.get(found[1]) or number(found[1])
        times /= DAYS_IN[found[2]]
        assert times * number(found[3]) * MINUTES_IN[found[4]] <= 1.1 * 1440
    elif found := re.search(f"uses about {energy} a day", sentence):
        times = 1
    else:
        return
    a_day = times * number(found.groups()[-2]) / (1 if found.groups()[-1] else 1000)
    own = summary["appliances"][name]
    span = (pd.Timestamp(own["end"]) - pd.Timestamp(own["start"])) / pd.Timedelta(days=1)
    fewest, most = hours_of(summary, name) / 24, span
    if said := re.search(r"since ([\d-]+)", sentence):
        fewest *= (pd.Timestamp(own["end"][:10]) - pd.Timestamp(said[1])).days / span
    if said := re.search(r"in these (\S+) days", sentence):
        fewest = most = number(said[1])
    assert a_day * fewest <= 1.2 * kwh + 0.01 and a_day * most >= 0.7 * kwh - 0.01, sentence


def check_json(summary):
    """The identities among figures that only the JSON has."""
    bill, months = summary["bill"], pd.DataFrame(summary["bill"]["months"])
    charges = bill["import_cost"] + bill["demand_charge"]
    assert charges + bill["standing_charge"] - bill["export_credit"] == pytest.approx(bill["total"])
    for key in ("total", "import_kwh", "export_kwh"):
        assert months[key].sum() == pytest.approx(bill[key], abs=1e-3)
    for own in bill["parts"].values():
        costs = -bill["export_credit"] - 0.02, own["cost_low"], own["cost"], own["cost_high"]
        assert sorted([*costs, charges + 0.02]) == [*costs, charges + 0.02]
    metered_days = (
        summary["coverage"] * (pd.Timestamp(summary["end"]) - pd.Timestamp(summary["start"])).days
    )
    for insight in summary["insights"]:
        evidence = insight["evidence"]
        assert evidence.get("money_high", 0) <= charges + 0.02, insight
        assert sum(v for key, v in evidence.items() if key.startswith("share_of")) <= 1.001
        if insight["name"] == "out_of_hours":
            assert evidence["kwh"] <= bill["import_kwh"] + 1e-3
        if insight["money_per_year"] and metered_days > 300:
            assert insight["money_per_year"] <= 1.2 * charges * 365 / metered_days, insight


def check_report(page, shown):
    """The months are the whole meter and the whole bill, and its mean day is a mean of theirs."""
    tiles = words(re.search('<div class="tiles">.*?<section', page, re.S)[0])
    daily = re.search(rf"({NUMBER}) kWh a day", tiles)
    if found := re.search(rf"Used in all ({NUMBER})", tiles):
        assert number(found[1]) >= shown.import_kwh * (1 - 2 * shown.error)
    days = [*map(number, re.findall(r"(\S+) kWh used", words(section(page, "days"))))]
    if daily and len(days) == (2 if "Weekdays" in page else 4):
        assert 0.99 * min(days) - 0.01 <= number(daily[1]) <= 1.01 * max(days) + 0.01
    if not (markup := section(page, "periods")):
        return
    *rows, total = np.array([[*map(number, cells[1:])] for _, cells in table_rows(markup)])
    columns = re.findall("<th>(.*?)</th>", markup)
    rows, total = pd.DataFrame(rows, columns=columns), pd.Series(total, columns)
    wholes = {"kWh": shown.import_kwh, "kWh in": shown.import_kwh, "kWh out": shown.export_kwh}
    for column, whole in (wholes | {"Bill": shown.bill}).items():
        if column in rows:
            near = {"abs": 0.005} if column == "Bill" else {"rel": 2 * shown.error, "abs": 0.06}
            assert [rows[column].sum(), total[column]] == pytest.approx([whole] * 2, **near)
    if "kWh a day" in rows:
        assert total["kWh a day"] == pytest.approx(number(daily[1]), rel=shown.error)
        both = rows.dropna(subset="kWh a day").query("`kWh a day` >= 0.5")
        if both["kWh"].sum() > 0.95 * total["kWh"] and not (rows["kWh a day"] < 0.5).any():
            mean = both["kWh"].sum() / (both["kWh"] / both["kWh a day"]).sum()
            assert mean == pytest.approx(total["kWh a day"], rel=0.03)


@pytest.fixture
def check(tmp_path, capsys):
    """Split a file with the command, check all that it shows, and return the JSON and the page."""

    def run(path, *options):
        tariff = TARIFFS / ("business.toml" if len(path.name) % 2 else "day-night.toml")
        command = ["split", path, *options, "--tariff", tariff]
        page, watts = tmp_path / "report.html", tmp_path / "watts.parquet"
        outputs = []
        for more in (["--json", "-o", watts], ["--report", page]):
            app([*map(str, command + more)], standalone_mode=False)
            outputs.append(capsys.readouterr().out)
        summary = json.loads(outputs[0])
        page = re.search("<main>.*</main>", page.read_text("utf-8"), re.S)[0]
        terminal = in_terminal(outputs[1], measured_in(summary))
        exact, *rounded = in_json(summary), terminal, in_report(page)
        watts = pd.read_parquet(watts).set_index("time")
        routines = {own["message"] for own in summary["insights"] if own["name"] == "routine"}
        for shown in (exact, *rounded):
            check_any_output(shown, summary, watts)
            assert set(shown.parts.index) == set(exact.parts.index)
            parts = shown.parts.loc[exact.parts.index]
            assert np.allclose(parts, exact.parts, shown.error, 0.0101, equal_nan=True)
            assert shown.bill == exact.bill
            folded = routines if shown is rounded[0] else set()  # the terminal shows only the first
            assert set(exact.sentences) - folded <= set(shown.sentences) <= set(exact.sentences)
        check_json(summary)
        check_report(page, rounded[1])
        return summary, page

    return run


def exports():
    listing = DATA / "exports/expected.csv"
    if not listing.exists():
        return []
    return pd.read_csv(listing, keep_default_na=False)[["file", "options"]].values


@pytest.mark.parametrize(("name", "options"), [*map(tuple, exports())] or [(None, "")])
def test_an_export(data_dir, check, name, options):
    try:
        check(data_dir / "exports" / name, *shlex.split(options))
    except WattsplitError as error:
        assert "needs one every 1 h or faster" in str(error)


@pytest.mark.parametrize("name", sorted(path.name for path in DATA.glob("sites/*")) or [None])
def test_a_site(data_dir, check, tmp_path, name):
    site = pd.read_parquet(data_dir / "sites" / name, columns=["time", "mains"])
    site = site.loc[site["mains"].first_valid_index() :]
    fine = site["time"].head(100).diff().median() < pd.Timedelta("15min")
    site.head(ROWS_OF_A_SITE[fine]).to_parquet(tmp_path / name, index=False)
    check(tmp_path / name)


@pytest.mark.parametrize(
    "name", ["ampds_minutely", "opsd_home_4", "opsd_industrial_3", "ucsd_trade_street"]
)
def test_a_site_with_its_sub_meters(data_dir, check, tmp_path, name):
    site = pd.read_parquet(data_dir / "sites" / f"{name}.parquet")
    site.loc[site["mains"].first_valid_index() :].head(4000).to_parquet(tmp_path / "site.parquet")
    summary, _ = check(tmp_path / "site.parquet")
    assert measured_in(summary)


def test_measured_parts_with_gaps(check, tmp_path):
    home = simulate_home(days=7, step=60, solar_w=2000)
    home.loc["2024-04-10", ["fridge", "solar"]] = np.nan
    home.rename(columns={"kettle": "Tea & toast (W)"}).to_csv(tmp_path / "home.csv")
    summary, page = check(tmp_path / "home.csv", "--circuit", "microwave=")
    assert {*measured_in(summary)} == {
        "fridge",
        "Tea & toast",
        "dishwasher",
        "washing_machine",
        "solar",
    }
    assert words(section(page, "parts")).count("measured, but for its gaps") == 2
    costs = summary["bill"]["parts"]["dishwasher"]
    assert costs["cost_low"] == costs["cost"] == costs["cost_high"] > 0


def test_always_on_stays_under_the_floor_of_a_simulated_home(check, tmp_path):
    home = simulate_home(days=7)[["mains"]]
    home.to_parquet(tmp_path / "home.parquet")
    summary, _ = check(tmp_path / "home.parquet")
    most_w = summary["appliances"]["always_on"]["kwh_high"] * 1000 / (7 * 24)
    assert most_w <= 1.1 * home["mains"].quantile(0.1)


def test_a_counter_that_was_not_read_for_months(check, tmp_path):
    time = pd.date_range("2024-01-01", "2024-07-01", freq="1h", tz="Europe/London")
    quiet = (time >= "2024-02-20") & (time < "2024-05-10")
    kwh = np.where(quiet, 0.05, 0.3 + 2 * np.isin(time.hour, (18, 19))).cumsum()
    pd.Series(kwh, time.rename("time"), name="Total kWh")[~quiet].to_csv(tmp_path / "register.csv")
    _, page = check(tmp_path / "register.csv", "--cumulative")
    assert "Mar 2024 to Apr 2024 no readings 1.20 73.3" in words(section(page, "periods"))


@pytest.mark.parametrize("battery_w", [0, 1500])
def test_rows_that_both_import_and_export(check, tmp_path, battery_w):
    """The battery gives power for a quarter of every hour, and no part stands for it."""
    home = simulate_home(days=14, step=60, solar_w=3000)
    net = home["mains"] - battery_w * (home.index.minute < 15)
    flows = {"Import W": net.clip(lower=0), "Export W": -net.clip(upper=0)}
    pd.DataFrame(flows).resample("1h").mean().to_csv(tmp_path / "both.csv")
    summary, page = check(tmp_path / "both.csv")
    noted = "unexplained_generation" in [note["name"] for note in summary["findings"]]
    assert ("Used in all" in page) != noted
    assert battery_w or not noted
