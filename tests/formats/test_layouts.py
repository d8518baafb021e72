"""One series, written in every kind of layout, reads back the same."""

import gzip
import zipfile
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wattsplit import read

ZONE = "Europe/Berlin"


class Number(float):
    """Formats with a decimal comma under the spec `c`."""

    def __format__(self, spec):
        return f"{self:.3f}".replace(".", ",") if spec == "c" else format(float(self), spec or "g")


@dataclass
class Layout:
    """Rows are templates: s and e are local start and end, u is UTC, i and x are kWh in and out."""

    head: str
    rows: str
    options: dict = field(default_factory=dict)
    foot: str = ""
    minutes: tuple = (15, 30, 60)

    @property
    def has_export(self):
        return any(name in self.rows for name in ("{x", "{net", "{minus"))

    def write(self, start, minutes, taken, given):
        lines, step = [self.head] if self.head else [], pd.Timedelta(minutes=minutes)
        for at, (i, x) in enumerate(zip(taken, given, strict=True)):
            s = start + at * step
            kwh = {"i": i, "x": x, "net": i - x, "minus": -x, "half": i / 2, "own": i + 0.3}
            kwh |= {"day": i * (7 <= s.hour < 22), "night": i * (not 7 <= s.hour < 22)}
            values = {name: Number(value) for name, value in kwh.items()}
            values |= {f"{name}_kw": Number(value * 60 / minutes) for name, value in kwh.items()}
            values |= {f"{name}_w": round(value * 60000 / minutes) for name, value in kwh.items()}
            values |= {f"{name}_wh": round(value * 1000) for name, value in kwh.items()}
            end = s.hour * 60 + s.minute + minutes
            line = self.rows.format(
                **values,
                s=s,
                e=s + step,
                last=s + step - pd.Timedelta(minutes=1),
                u=s.tz_convert("UTC"),
                iso=s.isoformat(),
                end_iso=(s + step).isoformat(),
                unix=int(s.timestamp()),
                serial=(s.tz_localize(None) - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1),
                to24=f"{end // 60:02}:{end % 60:02}",
                period=(s - s.normalize()) // step + 1,
                tariff="Day" if 7 <= s.hour < 22 else "Night",
                at=at,
            )
            lines.append(line)
        return "\n".join([*lines, self.foot])


D, T = "{s:%d/%m/%Y}", "{s:%H:%M}"
KWH = {"unit": "kWh"}
LAYOUTS = {
    "own": Layout("time,mains", "{iso},{net_w}"),
    "own in capitals": Layout("TIME,MAINS", "{iso},{net_w}"),
    "own with a pandas index": Layout(",time,mains", "{at},{iso},{net_w}"),
    "own in kW": Layout("time,mains", "{iso},{net_kw}", {"unit": "kW"}),
    "no header": Layout("", "{s:%Y-%m-%d %H:%M},{i}", KWH),
    "spaces": Layout("", "{unix} {i_w}", {"unit": "W"}),
    "date and time between spaces": Layout("date time power(W)", "{s:%Y-%m-%d %H:%M} {i_w}"),
    "tabs": Layout("Timestamp\tPower [W]", "{s:%Y-%m-%d %H:%M:%S}\t{net_w}"),
    "pipes": Layout("when | energy_wh", "{iso} | {i_wh}"),
    "unix milliseconds": Layout("ts,watts", "{unix}000,{i_w}"),
    "spreadsheet days": Layout("Date,kWh", "{serial:.8f},{i}"),
    "compact stamps": Layout("Zeit;Verbrauch kWh", "{s:%Y%m%d%H%M};{i:c}"),
    "compact date and clock": Layout("Date,Time,kWh", "{s:%Y%m%d},{s:%H%M},{i}"),
    "twelve hours": Layout("Date,Usage (kWh)", "{s:%m/%d/%y %I:%M %p},{i}"),
    "month names": Layout("Time,MWh", '"{s:%a, %b %d, %Y %I:%M%p}",{i}e-3'),
    "ctime": Layout("Time,kW", "{s:%a %b %d %H:%M:%S %Y},{i_kw}"),
    "zone names": Layout("Time,kW", "{s:%Y-%m-%d %H:%M %Z},{i_kw}"),
    "dotted clock": Layout("Aika;Kulutus (kWh);Lämpötila", "{s:%d.%m.%Y %H.%M};{i:c};-3,5"),
    "date in parts": Layout("Year,Month,Day,Hour,Minute,kW", "{s:%Y,%m,%d,%H,%M},{i_kw}"),
    "range in a cell": Layout("Period,kWh", "{s:%d.%m.%Y %H:%M} - {e:%d.%m.%Y %H:%M},{i}"),
    "range of clocks": Layout("Datum;Zeit;kWh", "{s:%d.%m.%Y};{s:%H:%M}-{e:%H:%M};{i:c}"),
    "date with a range": Layout("Datum;kWh", "{s:%Y-%m-%d %H:%M}-{e:%H:%M};{i:c}"),
    "24:00": Layout(
        "cups;fecha;hora;consumo_kWh;metodoObtencion;energiaVertida_kWh;energiaGenerada_kWh",
        '"ES01";"{s:%Y/%m/%d}";"{to24}";"{i:c}";"Real";"{x:c}";""',
    ),
    "midnight under its own date": Layout("Date,Time,kWh", D + ",{e:%H:%M},{i}"),
    "period numbers": Layout("Settlement Date,Settlement Period,kWh", D + ",{period},{i}"),
    "unnamed period numbers": Layout("Fecha;P;AE_kWh;AS_KWh", D + ";{period};{i:c};{x:c}"),
    "ends at :59": Layout(
        "DATE,START TIME,END TIME,USAGE,UNITS", D + f",{T}" + ",{last:%H:%M},{i},kWh"
    ),
    "unnamed end stamps": Layout("Data;Hora;Consumo registado (kW)", "{e:%Y/%m/%d;%H:%M};{i_kw:c}"),
    "units in the cells": Layout("Time,Power", "{iso},{i_kw} kW"),
    "thousands": Layout("Time,Power (W)", '{iso},"{i_w:,}"'),
    "titles and totals": Layout(
        "My usage\nFrom,01/01/2024\nTo,31/12/2024\nUnit,kWh\n\nTime,Value",
        "{iso},{i}",
        foot="\nTotal,123.4\nPrinted 2025-01-01,\n",
    ),
    "units in a second row": Layout(
        "Datum und Uhrzeit,Gesamt Erzeugung,Gesamt Verbrauch,Eigenverbrauch,"
        "Energie ins Netz eingespeist,Energie vom Netz bezogen\n"
        "[dd.MM.yyyy HH:mm],[Wh],[Wh],[Wh],[Wh],[Wh]",
        "{s:%d.%m.%Y %H:%M},{x_wh},{own_wh},300,{x_wh},{i_wh}",
    ),
    "values before times": Layout(
        "Consumption (kwh), Estimated Cost Inc. Tax (p), Start, End", "{i}, 3.1, {iso}, {end_iso}"
    ),
    "UTC in the header": Layout(
        "timestamp (UTC),energyConsumption (kWh)", "{u:%Y-%m-%d %H:%M},{i}"
    ),
    "registers in rows": Layout(
        "MPRN,Meter Serial Number,Read Value,Read Type,Read Date and End Time",
        "10001,77,{i_kw},Active Import Interval (kW),{e:%d-%m-%Y %H:%M}\n"
        "10001,77,{x_kw},Active Export Interval (kW),{e:%d-%m-%Y %H:%M}",
    ),
    "a revision date": Layout(
        "ESIID,USAGE_DATE,REVISION_DATE,USAGE_START_TIME,USAGE_END_TIME,USAGE_KWH,ESTIMATED_ACTUAL,"
        "CONSUMPTION_SURPLUSGENERATION",
        "'1044,{s:%m/%d/%Y},{e:%m/%d/%Y} 07:37:17,{s:%H:%M},{e:%H:%M},{i},A,Consumption\n"
        "'1044,{s:%m/%d/%Y},{e:%m/%d/%Y} 07:37:17,{s:%H:%M},{e:%H:%M},{x},A,Surplus Generation",
    ),
    "codes and a unit column": Layout(
        "Mittauspisteen tunnus;Tuotteen tyyppi;Resoluutio;Yksikkötyyppi;Lukeman tyyppi;"
        "Alkuaika;Määrä;Laatu",
        "643000000000000001;8716867000030;PT15M;kWh;BN01;{u:%Y-%m-%dT%H:%M:%SZ};{i:c};OK",
    ),
    "OBIS codes in rows": Layout(
        "Von;Bis;OBIS;Wert;Einheit",
        "{iso};{end_iso};1-1:1.9.0;{i:c};kWh\n{iso};{end_iso};1-1:2.9.0;{x:c};kWh",
    ),
    "reactive rows": Layout(
        "Fra;Til;Målenavn;Volum;Enhet;Kvalitet;Registreringstidspunkt",
        "{iso};{end_iso};KWH 60 Forbruk;{i:c};kWh;Målt;2025-01-01T04:00:00+01:00\n"
        "{iso};{end_iso};KWH 60 Produksjon;{x:c};kWh;Målt;2025-01-01T04:00:00+01:00\n"
        "{iso};{end_iso};KVARH 60 Forbruk;0,2;kVArh;Målt;2025-01-01T04:00:00+01:00",
    ),
    "Danish": Layout(
        "MålepunktsID;Fra_dato;Til_dato;Mængde;Måleenhed;Kvalitet;Type",
        "571300000000000001;{s:%d-%m-%Y %H:%M:%S};{e:%d-%m-%Y %H:%M:%S};{i:c};KWH;Målt;Tidsserie",
    ),
    "Austrian": Layout(
        "Ende Ablesezeitraum;Messintervall;Abrechnungsmaßeinheit;"
        "Weg 1 - AT001 (1) - Verbrauch [kWh];;",
        "{end_iso};QH;KWH;{i:c};;",
    ),
    "Québec": Layout(
        "Contrat;Date et heure;kWh bas;kWh Haut;Code de consommation;Température moyenne (°C)",
        "0312345678;{s:%Y-%m-%d %H:%M:%S};{day:c};{night:c};R;-4",
    ),
    "Japanese": Layout("年月日,時刻,使用量(kWh),売電量(kWh)", "{s:%Y年%m月%d日},{s:%H:%M},{i},{x}"),
    "Russian": Layout("Дата;Потребление, кВт·ч", "{s:%d.%m.%Y %H:%M};{i:c}"),
    "gas in rows": Layout(
        "Type,Account,Start,Usage,Units",
        "Electric usage,11,{iso},{i},kWh\nNatural gas usage,22,{iso},0.3,therms",
    ),
    "tariffs taking turns": Layout("Start,Rate,kWh", "{iso},{tariff},{i}"),
    "tariffs in columns": Layout("Start,Peak kWh,Off-peak kWh", "{iso},{day},{night}"),
    "tariffs and their total": Layout(
        "Start,Peak kWh,Off-peak kWh,Total kWh", "{iso},{day},{night},{i}"
    ),
    "a controlled load": Layout(
        "NMI,RateTypeDescription,StartDate,EndDate,ProfileReadValue,RegisterReadValue,QualityFlag",
        "61,Generalusage,{s:%d/%m/%Y %I:%M:%S %p},{last:%d/%m/%Y %I:%M:59 %p},{half},0,A\n"
        "61,Controlledload,{s:%d/%m/%Y %I:%M:%S %p},{last:%d/%m/%Y %I:%M:59 %p},{half},0,A\n"
        "61,Solar,{s:%d/%m/%Y %I:%M:%S %p},{last:%d/%m/%Y %I:%M:59 %p},{x},0,A",
        KWH,
    ),
    "phases": Layout("time,L1 (kW),L2 (kW),L3 (kW),U L1 (V)", "{iso},{half_kw},{half_kw},0,230"),
    "phases and their sum": Layout("time,P L1 kW,P L2 kW,P kW", "{iso},{half_kw},{half_kw},{i_kw}"),
    "lettered phases": Layout(
        "timestamp,a_total_act_energy,a_fund_act_energy,a_total_act_ret_energy,a_max_act_power,"
        "a_avg_voltage,b_total_act_energy,b_fund_act_energy,b_total_act_ret_energy,n_avg_current",
        "{unix},{half},{half},{x},900,230,{half},{half},0,1.5",
        KWH,
    ),
    "phases as entities": Layout(
        "entity_id,state,time",
        "sensor.meter_power_phase_1,{half_kw},{iso}\nsensor.meter_power_phase_2,{half_kw},{iso}\n"
        "sensor.meter_voltage_phase_1,230,{iso}",
        {"unit": "kW"},
    ),
    "negative export": Layout("Time,Import (kWh),Export (kWh)", "{iso},{i},{minus}"),
    "import, export and net": Layout(
        "Meter Number,Date,Start Time,Duration,Consumption,Generation,Net",
        "0555,{s:%m/%d/%Y},{s:%I:%M %p},15,{i},{x},{net}",
        KWH,
    ),
    "a signed grid": Layout(
        "Date time,Home (kW),Solar (kW),Powerwall (kW),Grid (kW),Energy Remaining (%)",
        "{iso},{own_kw},{x_kw},0.3,{net_kw},55",
    ),
    "energy and power": Layout(
        "Time,Consumption Meter E (Wh),Consumption Meter P (W),Inv1 Eac (Wh)", "{iso},{i_wh},{i_w},"
    ),
    "energy and demand": Layout("Datum;kWh;kW;Status", "{s:%d.%m.%Y %H:%M};{i:c};{i_kw:c};VALID"),
    "devices in rows": Layout(
        "DateTime,Device ID,Name,Device Type,Avg Wattage,kWh",
        "{iso},mains,Total Usage,,{i_w},{i}\n{iso},a1f3,Fridge,Fridge,{half_w},{half}",
    ),
    "circuits": Layout("Time,Main (W),Kitchen (W),Shed (W)", "{iso},{i_w},{half_w},{half_w}"),
    "several meters": Layout("Meter,Time,kWh", "A,{iso},{own}\nB,{iso},{i}", {"meter": "B"}),
    "meters in columns": Layout("Time,1001,1002", "{iso},{own},{i}", {"meter": "1002", **KWH}),
    "a chosen sum": Layout(
        "Time,Barn,House,Pony", "{iso},{half},{half},1", {"column": "barn+House", **KWH}
    ),
}


@st.composite
def days_of_use(draw, minutes=(15, 30, 60)):
    """Return a start, a step, and kWh taken and given over three days, perhaps with a change."""
    day = draw(st.sampled_from(["2024-10-26", "2024-03-30", "2024-06-13", "2023-12-30"]))
    step = draw(st.sampled_from(minutes))
    start = pd.Timestamp(day, tz=ZONE)
    count = (start + pd.DateOffset(days=3) - start) // pd.Timedelta(minutes=step)
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    taken, given = random.integers(1, 900, (2, count)) * 0.002
    exporting = random.random(count) < 0.3
    return start, step, (taken * ~exporting).round(3), (given * exporting).round(3)


def assert_same(readings, start, minutes, kwh):
    table = readings.table
    np.testing.assert_allclose(table["mains"], kwh * 60_000 / minutes, atol=1e-6)
    expected = pd.date_range(start, periods=len(kwh), freq=f"{minutes}min")
    assert list(table.index) == list(expected if table.index.tz else expected.tz_localize(None))
    assert readings.import_kwh == pytest.approx(kwh.clip(min=0).sum())
    assert readings.export_kwh == pytest.approx(-kwh.clip(max=0).sum())
    assert [stretch.step for stretch in readings.stretches] == [minutes * 60]


@pytest.mark.parametrize("name", LAYOUTS)
@settings(max_examples=3)
@given(use=days_of_use(), tz=st.sampled_from([None, ZONE]))
def test_every_layout_reads_back_the_same(tmp_path_factory, name, use, tz):
    layout, (start, minutes, taken, given) = LAYOUTS[name], use
    if "{period}" in layout.rows or "{to24}" in layout.rows:
        tz = ZONE  # only the zone can tell at which of these numbered hours the clock changed
    path = tmp_path_factory.mktemp("layout") / "usage.csv"
    path.write_text(layout.write(start, minutes, taken, given), "utf-8")
    readings = read(path, tz=tz, **layout.options)
    assert_same(readings, start, minutes, taken - given * layout.has_export)


@given(
    use=days_of_use(),
    order=st.sampled_from(["as is", "newest first", "shuffled", "twice", "overlapping"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    packing=st.sampled_from(["csv", "gz", "zip"]),
    offsets=st.booleans(),
)
def test_order_encoding_and_packing_change_nothing(
    tmp_path_factory, use, order, encoding, newline, packing, offsets
):
    stamp = "{iso}" if offsets or order == "shuffled" else "{s:%d.%m.%Y %H:%M}"
    layout = Layout("Zählerzeit;Bezug (kWh);Rücklieferung (kWh)", stamp + ";{i:c};{x:c}")
    head, *rows = layout.write(*use).splitlines()
    rows = {
        "as is": rows,
        "newest first": rows[::-1],
        "shuffled": list(np.random.default_rng(0).permutation(rows)),
        "twice": rows * 2,
        "overlapping": [*rows[:-5], head, *rows[-12:]],
    }[order]
    data = newline.join([head, *rows, ""]).encode(encoding)
    path = tmp_path_factory.mktemp("packed") / f"usage.{packing}"
    if packing == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("export/usage.csv", data)
            archive.writestr("__MACOSX/._usage.csv", b"\0\5")
    else:
        path.write_bytes(gzip.compress(data) if packing == "gz" else data)
    assert_same(read(path), use[0], use[1], use[2] - use[3])


WIDE_HEADERS = {
    "starts": lambda n, s, e: s,
    "ends": lambda n, s, e: f"[{e}]",
    "ends at 00:00": lambda n, s, e: e.replace("24:", "00:"),
    "ranges": lambda n, s, e: f"{s}-{e}",
    "numbers": lambda n, s, e: str(n),
    "names": lambda n, s, e: f"HH{n:02}",
    "military": lambda n, s, e: "kWh_" + e.replace(":", ""),
    "twelve hours": lambda n, s, e: f"{pd.Timestamp(s):%I:%M %p}",
    "none": None,
}


@pytest.mark.parametrize("style", WIDE_HEADERS)
@settings(max_examples=5)
@given(use=days_of_use())
def test_a_row_for_each_day(tmp_path_factory, style, use):
    start, minutes, taken, _ = use
    clock = [f"{at // 60:02}:{at % 60:02}" for at in range(0, 1441, minutes)]
    names = WIDE_HEADERS[style]
    lines = []
    if names:
        header = [names(n, clock[n - 1], clock[n]) for n in range(1, len(clock))]
        lines.append(",".join(["MPAN", "Date", "Total", *header]))
    series = pd.Series(taken, pd.date_range(start, periods=len(taken), freq=f"{minutes}min"))
    for day, kwh in series.groupby(series.index.date):
        total = [f"{kwh.sum():.3f}"] if names else []
        lines.append(",".join(["1200012345678", f"{day:%d/%m/%Y}", *total, *map(str, kwh)]))
    path = tmp_path_factory.mktemp("wide") / "usage.csv"
    path.write_text("\n".join(lines) + "\n")
    assert_same(read(path, unit="kWh", tz=ZONE), start, minutes, taken)


def test_a_column_for_each_day(tmp_path):
    kwh = np.random.default_rng(0).integers(1, 900, (3, 48)) / 1000
    clock = pd.date_range("2024-06-13", periods=48, freq="30min").strftime("%H:%M")
    table = pd.DataFrame(kwh.T, clock, ["13/06/2024", "14/06/2024", "15/06/2024"])
    table.to_csv(tmp_path / "usage.csv", index_label="Time")
    readings = read(tmp_path / "usage.csv", unit="kWh")
    assert_same(readings, pd.Timestamp("2024-06-13"), 30, kwh.ravel())


@given(use=days_of_use(), daily=st.booleans(), dropout=st.integers(3, 20), said=st.booleans())
def test_counters(tmp_path_factory, use, daily, dropout, said):
    start, minutes, taken, given = use
    taken, given = taken + 0.1, given + 0.1  # a day outweighs any row, so every reset shows
    time = pd.date_range(start, periods=len(taken) + 1, freq=f"{minutes}min", name="Time")
    table = pd.DataFrame({"Import kWh": [0, *taken], "Export kWh": [0, *given]}, time)
    day = (time - pd.Timedelta(seconds=1)).date  # a reading at midnight closes the day before
    table = table.groupby(day).cumsum() if daily else table.cumsum() + 5000
    expected = (taken - given) * 60_000 / minutes
    if not daily:
        table.iloc[dropout] = 0
    path = tmp_path_factory.mktemp("counter") / "meter.csv"
    table.round(3).to_csv(path)
    readings = read(path, cumulative=said)
    assert readings.import_kwh == pytest.approx(taken.sum())
    assert readings.export_kwh == pytest.approx(given.sum())
    seen = readings.table["mains"].notna().to_numpy()
    assert list(np.flatnonzero(~seen)) == ([] if daily else [dropout - 1, dropout])
    np.testing.assert_allclose(readings.table["mains"][seen], expected[seen], atol=1e-3)


@given(use=days_of_use(), kind=st.sampled_from(["series", "frame", "column", "parquet", "text"]))
@settings(max_examples=15)
def test_pandas_and_parquet(tmp_path_factory, use, kind):
    start, minutes, taken, given = use
    time = pd.date_range(start, periods=len(taken), freq=f"{minutes}min")
    watts = pd.Series((taken - given) * 60_000 / minutes, time, name="anything (kWh)")
    frame = pd.DataFrame({"Start": time, "Import (kWh)": taken, "Export (kWh)": given})
    path = tmp_path_factory.mktemp("typed") / "usage.parquet"
    frame.set_index("Start").to_parquet(path)
    source = {
        "series": watts,
        "frame": watts.to_frame("mains"),
        "column": frame,
        "parquet": path,
        "text": frame.astype(str),
    }[kind]
    assert_same(read(source), start, minutes, taken - given)
