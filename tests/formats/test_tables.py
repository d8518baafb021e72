"""What a table means, and what is asked when it does not say."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError, read
from wattsplit.formats import UnclearError, read_site

TIME = pd.date_range("2024-06-13", periods=72, freq="h", tz="Europe/Paris", name="time")
A, B = np.random.default_rng(0).integers(100, 900, (2, 72)) / 1000
SUN = (3 * np.sin((TIME.hour.to_numpy() - 6) * np.pi / 14).clip(min=0) * (TIME.hour > 6)).round(3)
TAKEN, GIVEN = (A - SUN).clip(min=0), (SUN - A).clip(min=0)


def rows(template, values=A, time=TIME):
    return "".join(template.format(t=t, v=v) + "\n" for t, v in zip(time, values, strict=False))


def names(readings):
    return {finding.name for finding in readings.findings}


def test_the_own_layout_keeps_every_name(load):
    kept = [
        "mains",
        "Gas boiler",
        "import_shed",
        "L1",
        "fridge",
        "fridge_reactive",
        "voltage",
        "other",
    ]
    readings = load(dict.fromkeys([*kept, "temperature", "price"], A * 1000))
    assert list(readings.table) == kept
    assert readings.appliances == kept[1:5]


def test_a_plug_has_no_mains(load):
    assert list(load({"kettle": A}).table) == ["kettle"]
    assert list(load({"gizmo": A}, read_site)[0].table) == ["gizmo"]
    assert list(load({"Dryer (kW)": A}, read_site)[0].table) == ["Dryer"]
    assert list(load({"kettle": A}, column="kettle", unit="W").table) == ["mains"]


def test_inputs_and_circuits_are_kept_and_never_added(load):
    readings = load(
        {
            "Mains A (kW)": A,
            "Mains B (kW)": B,
            "Water heater (kW)": B,
            "Reactive (kvar)": A,
            "Gas (kWh)": B,
        }
        | {
            "Voltage L1": 229,
            "Voltage L2": 231,
            "Current (A)": B,
            "PF": 0.9,
            "Price (EUR/kWh)": 0.3,
        }
    )
    expected = {"mains": (A + B) * 1000, "mains_reactive": A * 1000, "voltage": 230.0}
    expected |= {"current": B, "power_factor": 0.9, "Water heater": B * 1000}
    pd.testing.assert_frame_equal(readings.table.reset_index(drop=True), pd.DataFrame(expected))


@pytest.mark.parametrize(
    "columns",
    [
        {"Consumption kWh": TAKEN, "Production kWh": GIVEN},
        {"Consumed kWh": A, "Produced kWh": SUN},
        {"Verbruik kWh": TAKEN, "Geleverd kWh": GIVEN},
        {"Delivered kWh": TAKEN, "Received kWh": GIVEN, "Usage kWh": A},
        {"Received from grid kWh": TAKEN, "Delivered to grid kWh": GIVEN},
        {"Net export kWh": SUN - A},
        {"A+ (kWh)": TAKEN, "A- (kWh)": GIVEN},
        {"+A/17 [kW]": TAKEN, "-A/17 [kW]": GIVEN},
        {"Used kWh": A, "Produced kWh": SUN, "Exported kWh": GIVEN},
        {"P1 import kW": TAKEN, "P1 import T1 kW": TAKEN / 2, "P1 import T2 kW": TAKEN / 2}
        | {"P1 export kW": GIVEN},
        {"Verbrauch 60 min / kWh": TAKEN, "Einspeisung 60 min / kWh": GIVEN},
        {
            "Day kWh": TAKEN * (TIME.hour < 5),
            "Peak kWh": TAKEN * (TIME.hour > 20),
            "Export kWh": GIVEN,
        }
        | {"Night kWh": TAKEN * (TIME.hour >= 5) * (TIME.hour <= 20)},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_each_way_of_showing_solar_gives_the_grid(load, columns):
    readings = load(columns)
    assert (readings.import_kwh, readings.export_kwh) == pytest.approx((TAKEN.sum(), GIVEN.sum()))


@pytest.mark.parametrize(
    ("content", "option", "answer"),
    [
        ({"value": A}, "unit", "kWh"),
        ({"gizmo": A}, "unit", "kWh"),
        ({"Energy": A, "Cost": B}, "unit", "kWh"),
        ({"North (kWh)": A, "South (kWh)": B}, "column", "north"),
        ({"Main Hall (kW)": B, "Depot (kW)": A}, "column", "Depot"),
        ({"Meter 1 kWh": A, "Meter 2 kWh": B}, "column", "Meter 1 kWh"),
        ({"Low (kW)": B, "High (kW)": B + A, "Mean (kW)": A}, "column", "Mean"),
        (
            "Date,kWh\n" + rows("{t:%m/%d/%Y %H:%M},{v}", A, TIME - pd.Timedelta(days=5)),
            "date_order",
            "mdy",
        ),
        ("MPAN,Time,kWh\n" + rows("11,{t},{v}") + rows("12,{t},{v}", B), "meter", "11"),
        (
            "Name,Time,kWh\n" + rows("Oak House,{t},{v}", B) + rows("Depot,{t},{v}"),
            "meter",
            "Depot",
        ),
        ("Code,Time,kWh\n" + rows("1,{t},{v}") + rows("2,{t},{v}", B), "meter", "1"),
        (
            "entity_id,state,time\n" + rows("s.x_kwh,{v},{t}") + rows("s.y_kwh,{v},{t}", B),
            "meter",
            "s.x_kwh",
        ),
        (
            "Meter: 7\nTime,kWh\n"
            + rows("{t},{v}")
            + "\nMeter: 8\nTime,kWh\n"
            + rows("{t},{v}", B),
            "meter",
            "Meter: 7",
        ),
    ],
    ids=range(13),
)
def test_what_the_file_does_not_say_is_asked(load, content, option, answer):
    with pytest.raises(UnclearError, match=f'Add {option}="') as caught:
        load(content)
    assert caught.value.option == option
    assert load(content, **{option: answer}).import_kwh == pytest.approx(A.sum())


def test_export_in_an_unknown_language_is_asked_about(load):
    columns = {"Usage kWh": TAKEN, "Útflutningur kWh": GIVEN}
    with pytest.raises(UnclearError, match="if it is export"):
        load(columns)
    assert load(columns, column="Usage-Útflutningur").export_kwh == pytest.approx(GIVEN.sum())


def test_a_load_that_is_not_inside_the_meter_is_asked_about(load):
    columns = {"Home Consumption (kWh)": A, "EV Consumption (kWh)": 7.0 * (TIME.hour < 3)}
    with pytest.raises(UnclearError) as caught:
        load(columns)
    assert load(columns, column=caught.value.choices[0]).import_kwh == pytest.approx(A.sum() + 63)


@pytest.mark.parametrize(
    ("header", "per_kwh"),
    [
        ("Usage K Wh", 1),
        ("Energy (kW·h)", 1),
        ("kilo watt hours", 1),
        ("Power_mW", 1e6),
        ("P/MW", 1e-3),
    ],
)
def test_spellings_of_units(load, header, per_kwh):
    assert load({header: A * per_kwh}).import_kwh == pytest.approx(A.sum())


def test_markers_and_spoilt_cells_are_gaps_that_are_pointed_out(load):
    readings = load({"kWh": [-9999, "about 3", "#N/A", "inf", *A[4:]]})
    assert (readings.import_kwh, readings.export_kwh) == pytest.approx((A[4:].sum(), 0))
    assert names(readings) == {"missing_markers", "spoilt_cells"}


@pytest.mark.parametrize(
    "stamps", ["%Y-%m-%dT%H:%M:%S%z", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p"]
)
def test_large_files_take_short_cuts_to_the_same_result(load, monkeypatch, stamps):
    time = pd.date_range("2024-10-10", periods=2400, freq="15min", tz="Europe/Berlin")
    text = "Time,Meter,kWh\n" + rows(f"{{t:{stamps}}},7,{{v}}", np.resize(A, len(time)), time)
    text += "Total,,99\nEnd of report\n"
    expected = load(text).table
    monkeypatch.setattr("wattsplit.formats.tables.delimited._LARGE", 0)
    monkeypatch.setattr("wattsplit.formats.tables.stamps._MANY_ROWS", 1000)
    pd.testing.assert_frame_equal(load(text).table, expected)
    assert len(expected) == len(time)


def test_meters_can_be_added(load):
    content = "MPAN,Time,kWh\n" + rows("11,{t},{v}") + rows("12,{t},{v}", B) + rows("13,{t},9")
    assert load(content, meter="11+12").import_kwh == pytest.approx((A + B).sum())


@pytest.mark.parametrize(
    "content",
    [
        "Time,kWh,Plan,Supplier\n" + rows("{t},{v},Solar,British Gas"),
        "Time,Kind,kWh\n" + rows("{t},Reading,{v}") + f"{TIME[0]},Total,99\n",
        "Start,End,kWh\n"
        + rows("{t:%F %H}:00,{t:%F %H}:59,{v}")
        + "2024-06-13 00:00,2024-06-16 00:00,99\n",
        "Date,Time,kWh\n"
        + "".join(
            f"{t:%F}" * (not t.hour) + f",{t:%R},{v}\n" for t, v in zip(TIME, A, strict=True)
        ),
        "Serial,Time,kWh\n" + rows("old,{t},{v}", A[:30]) + rows("new,{t},{v}", A[30:], TIME[30:]),
        "Contracted power,6.9 kW\nEnergy in kWh\nTime,Value\n" + rows("{t},{v}"),
        "Time,Reading kWh,Interval kWh\n"
        + "".join(f"{t},{900 + c},{v}\n" for t, c, v in zip(TIME, A.cumsum(), A, strict=True)),
        "Time;Wh\n" + rows("{t};{v}", [f"{round(v * 1000):,}" for v in A]),
        "Time,kWh\n" + rows("{t},{v}").rstrip(),
        "Time,Consumption kWh\n" + rows("{t},-{v}"),
        "Date,Hour,kWh\n" + rows("{t:%F},HE{t:%H},{v}"),
        "Bill start,Bill end,Date,Time,kWh\n" + rows("2024-06-01,2024-06-30,{t:%F},{t:%H.%M},{v}"),
        "Time,Place,kWh\n" + rows("{t},Škofja Loka\0,{v}"),
    ],
    ids=range(13),
)
def test_traps_that_would_spoil_a_total(load, content):
    readings = load(content)
    assert (readings.import_kwh, readings.export_kwh) == pytest.approx((A.sum(), 0))


@pytest.mark.parametrize("mark", [",", ".", " ", "'"])
def test_thousands_are_not_decimals(load, mark):
    watts = (A * 2000).round().astype(int)
    text = "Time;W\n" + rows("{t};{v}", [f"{w:,}".replace(",", mark) for w in watts])
    np.testing.assert_array_equal(load(text).table["mains"], watts)


def test_a_logger_holds_values_until_they_change_or_become_unavailable(load):
    states = [
        (0, 100),
        (7, 2000),
        (100, 50),
        (4000, "unavailable"),
        (5000, 100),
        (5010, 0),
        (5020, 1),
    ]
    lines = [f"sensor.power,{w},{TIME[0] + pd.Timedelta(seconds=s):%FT%T}Z\n" for s, w in states]
    readings = load("entity_id,state,last_changed\n" + "".join(lines), unit="W")
    assert readings.import_kwh == pytest.approx((700 + 186_000 + 195_000 + 1000) / 3.6e6, rel=0.01)
    assert readings.table["mains"].isna().sum() * readings.step == pytest.approx(1000, abs=120)


def test_zones(load):
    assert load({"kWh": A}).zone == "UTC+02:00"
    utc = "Time,kWh\n" + rows("{t:%FT%T}Z,{v}", A, TIME.tz_convert("UTC"))
    assert load(utc).zone is None
    assert load(utc, tz="europe/paris").table.index.equals(TIME)
    wall = load("Time,kWh\n" + rows("{t:%F %R},{v}"))
    assert (wall.zone, names(wall)) == (None, {"no_zone"})
    assert read(wall, tz="Europe/Paris").table.index.equals(TIME)


def test_stamps_that_ignore_summer_time_lose_no_hour(load):
    time = pd.date_range("2024-03-30", periods=72, freq="h")
    readings = load("Time,kWh\n" + rows("{t},{v}", A, time), tz="Europe/Paris")
    assert readings.import_kwh == pytest.approx(A.sum())
    assert names(readings) == {"standard_time"}


def test_unit_corrects_a_header_only_if_nothing_else_needs_it(load):
    readings = load({"Energy (kWh)": A * 1000}, unit="Wh")
    assert readings.import_kwh == pytest.approx(A.sum())
    assert names(readings) == {"unit_overruled"}


@pytest.mark.parametrize(
    ("columns", "finding"),
    [
        ({"Power L2 (kW)": A}, "one_phase"),
        ({"Dishwasher (kW)": A}, "one_appliance"),
        ({"kW": A * (A > 0.8)}, "one_appliance"),
        ({"PV (kW)": A}, "solar_register"),
        ({"Power (W)": A.round()}, "very_low"),
    ],
)
def test_what_is_not_a_main_meter_is_pointed_out(load, columns, finding):
    assert finding in names(load(columns))


def workbook(*sheets):
    """Write the least that makes an xlsx file. A date's style is 1, and a time's is 2."""
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        style, number = value if isinstance(value, tuple) else (0, value)
        return f'<c r="{place}" s="{style}"><v>{number}</v></c>'

    numbers = range(len(sheets))
    names = "".join(f'<sheet name="S{n}" sheetId="{n + 1}" r:id="r{n}"/>' for n in numbers)
    targets = "".join(
        f'<Relationship Id="r{n}" Type="{links}/worksheet" Target="worksheets/{n}.xml"/>'
        for n in numbers
    )
    formats = "".join(f'<xf numFmtId="{n}"/>' for n in (0, 22, 20))
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as book:
        book.writestr(
            "_rels/.rels",
            f'<Relationships><Relationship Id="r" Type="{links}/officeDocument" '
            'Target="xl/workbook.xml"/></Relationships>',
        )
        book.writestr(
            "xl/workbook.xml",
            f'<workbook {space} xmlns:r="{links}"><sheets>{names}</sheets></workbook>',
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{targets}</Relationships>")
        book.writestr(
            "xl/styles.xml", f"<styleSheet {space}><cellXfs>{formats}</cellXfs></styleSheet>"
        )
        for n, sheet in enumerate(sheets):
            body = "".join(
                f'<row r="{r}">{"".join(cell(f"{c}{r}", v) for c, v in row.items())}</row>'
                for r, row in sheet.items()
            )
            book.writestr(
                f"xl/worksheets/{n}.xml",
                f"<worksheet {space}><sheetData>{body}</sheetData></worksheet>",
            )
    return data.getvalue()


@pytest.mark.parametrize("apart", [False, True])
def test_a_workbook_with_a_cover_sheet_and_cells_of_mixed_types(tmp_path, apart):
    sheet = {1: {"A": "My usage"}, 3: {"A": "Date", "B": "Time", "C": "kWh"}}
    for hour, kwh in enumerate(A + 1):
        stamp = (
            {"A": (1, 45456 + hour // 24), "B": (2, hour % 24 / 24)}
            if apart
            else {"A": (1, round(45456 + hour / 24, 9))}
        )
        sheet[4 + hour] = {
            **stamp,
            "C": f"{kwh:.3f}".replace(".", ",") if hour % 5 == 0 else round(kwh, 3),
        }
    (tmp_path / "usage.xlsx").write_bytes(workbook({1: {"A": "Account", "B": "Smith"}}, sheet))
    readings = read(tmp_path / "usage.xlsx", tz="Europe/Paris")
    assert readings.table.index.equals(TIME)
    np.testing.assert_allclose(readings.table["mains"], (A + 1) * 1000)


@pytest.mark.parametrize(("row", "column"), [(1_000_000, "XFD"), (999_999, "AF"), (2_000_000, "Z")])
def test_a_far_cell_in_a_workbook_is_refused_before_the_grid_is_made(tmp_path, row, column):
    (tmp_path / "far.xlsx").write_bytes(workbook({1: {"A": 1}, row: {column: 1}}))
    with pytest.raises(WattsplitError, match="limit is 30,000,000 cells"):
        read(tmp_path / "far.xlsx")


@pytest.mark.parametrize("watts", [0.0, 4100.0])
def test_a_sub_meter_that_is_idle_or_has_one_power_is_no_id(watts):
    time = pd.date_range("2024-01-01", periods=8640, freq="30s", tz="UTC")
    wheel = np.resize(np.repeat([watts, 0], [24, 376]), len(time))
    site = pd.DataFrame({"mains": wheel + 100 + np.arange(len(time)) % 7, "wheel": wheel}, time)
    assert read(site).appliances == ["wheel"]
