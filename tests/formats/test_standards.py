"""Green Button and NEM12."""

import re

import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError

WH = np.random.default_rng(0).integers(100, 900, 48)
START = 1_718_262_000  # midnight in California


def entry(address, kind, content, *related):
    links = "".join(f'<link rel="related" href="{link}"/>' for link in related)
    return (
        f'<entry><link rel="self" href="{address}"/>{links}'
        + f"<content><e:{kind}>{content}</e:{kind}></content></entry>"
    )


def tags(**facts):
    return "".join(f"<e:{name}>{value}</e:{name}>" for name, value in facts.items())


def channel(point, number, values, step=3600, **facts):
    readings = "".join(
        tags(
            IntervalReading=tags(
                cost=7, timePeriod=tags(duration=step, start=START + at * step), value=v
            )
        )
        for at, v in enumerate(values)
    )
    home, kind = f"UsagePoint/{point}/MeterReading/{number}", f"ReadingType/{point}{number}"
    facts = {"accumulationBehaviour": 4, "commodity": 1, "flowDirection": 1, "uom": 72} | facts
    return (
        entry(f"{home}/IntervalBlock/1", "IntervalBlock", readings)
        + entry(home, "MeterReading", "", kind)
        + entry(kind, "ReadingType", tags(**facts))
    )


def feed(*channels, points=(("A", 0),)):
    usage = [
        entry(f"UsagePoint/{p}", "UsagePoint", tags(ServiceCategory=tags(kind=k)))
        for p, k in points
    ]
    zone = tags(dstOffset=3600, dstStartRule="360E2000", tzOffset=-28800)
    entries = "".join([*usage, entry("Local/1", "LocalTimeParameters", zone), *channels])
    return f'<feed xmlns="http://www.w3.org/2005/Atom" xmlns:e="http://naesb.org/espi">{entries}</feed>'


def test_green_button_reads_the_finest_electric_energy_and_nothing_else(load):
    readings = load(
        feed(
            channel("A", 1, WH * 1000, powerOfTenMultiplier=-3),
            channel("A", 2, -WH[::-1], flowDirection=19),
            channel("A", 3, WH - WH[::-1], flowDirection=4),
            channel("A", 4, WH.reshape(2, 24).sum(axis=1), 86400),
            channel("A", 5, WH * 3, uom=38, dataQualifier=8),
            channel("A", 6, WH.cumsum(), accumulationBehaviour=1),
            channel("G", 1, WH, commodity=7),
            points=(("A", 0), ("G", 1)),
        )
    )
    np.testing.assert_allclose(readings.table["mains"], WH - WH[::-1], atol=1e-9)
    assert (readings.import_kwh, readings.export_kwh) == pytest.approx((WH.sum() / 1000,) * 2)
    assert readings.table.index[0] == pd.Timestamp("2024-06-13", tz=readings.zone)
    assert readings.zone == "America/Los_Angeles"


def test_green_button_registers_and_several_meters(load):
    register = channel("B", 1, 50_000 + WH.cumsum(), accumulationBehaviour=1)
    text = feed(channel("A", 1, WH), register, points=(("A", 0), ("B", 0)))
    with pytest.raises(WattsplitError, match='meter="A"'):
        load(text)
    assert load(text, meter="B").import_kwh == pytest.approx(WH[1:].sum() / 1000)


def day(date, values, quality="A"):
    return f"300,{date},{','.join(map(str, values))},{quality},,,20240701000000,\n"


def stream(suffix, unit="Wh", minutes=30, nmi="N1"):
    return f"200,{nmi},E1B1,1,{suffix},,SERIAL,{unit},{minutes},\n"


NEM12 = "".join(
    [
        "100,NEM12,202407010000,FROM,TO\n",
        stream("E1") + day(20240613, WH * 9) + day(20240613, WH),  # sent again, corrected
        stream("E1", minutes=5)
        + day(20240614, np.repeat(WH / 6, 6), "V")
        + "400,1,6,N,,\n400,7,288,A,,\n",
        stream("E2", "KWH") + day(20240613, WH / 1000),
        stream("B1") + day(20240613, [5] * 48),
        stream("F1") + day(20240613, WH),  # a check meter
        stream("Q1", "VArh") + day(20240613, WH),
        "500,O,S01,20240701000000,\n900\n",
    ]
)


def test_nem12(load):
    readings = load(NEM12)
    assert readings.import_kwh == pytest.approx((3 * WH.sum() - WH[0]) / 1000)
    assert readings.export_kwh == pytest.approx(0.24)
    assert [stretch.step for stretch in readings.stretches] == [1800, 300]
    assert readings.table.index[0] == pd.Timestamp("2024-06-13T00:00+10:00")
    np.testing.assert_allclose(readings.table["mains_reactive"][:48], WH * 2)


def test_nem12_controlled_load_is_in_the_mains_and_a_sub_meter_too(load):
    night = np.where(np.arange(48) < 6, 1800, 0)
    general = stream("E1") + day(20240613, WH)
    readings = load(general + stream("E2") + day(20240613, night))
    np.testing.assert_allclose(readings.table["mains"], 2 * (WH + night))
    np.testing.assert_allclose(readings.table["controlled_load"], 2 * night)
    assert (
        load(general + stream("E2") + day(20240613, WH[::-1])).appliances == []
    )  # a second feeder
    assert load(stream("E2") + day(20240613, night)).appliances == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (NEM12.removesuffix("900\n"), "no closing 900"),
        (NEM12[:200], "line 3: this 300 record is cut off"),
        (NEM12.replace("Wh,30", "Wh,15", 1), "not valid NEM12"),
        (
            NEM12.replace("900\n", stream("E1", nmi="N2") + day(20240613, WH) + "900\n"),
            'meter="N1"',
        ),
        ("100,NEM13,202407010000,FROM,TO\n900\n", "Ask your retailer for NEM12"),
        (feed(channel("A", 1, WH))[:-400], "cut off"),
        (feed(channel("A", 1, WH, commodity=7)), "no Green Button electricity"),
        ("<a>" * 100_000, "levels of XML"),
        ('<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]><a>&c;</a>', "document type"),
    ],
    ids=range(9),
)
def test_refusals(load, text, cause):
    with pytest.raises(WattsplitError, match=cause):
        load(text)


def test_nem12_reports_the_days_that_were_not_measured(load):
    text = stream("E1") + day(20240613, WH) + day(20240614, WH, "E52") + day(20240615, WH, "S14")
    text += day(20240616, WH, "V") + "400,1,6,F17,,\n400,7,48,A,,\n"
    readings = load(text)
    assert {finding.name: finding.evidence for finding in readings.findings} == {
        "estimated_readings": {"days": 1},
        "substituted_readings": {"days": 2},
    }
    assert readings.import_kwh == pytest.approx(4 * WH.sum() / 1000)


def without_periods(text, interval):
    text = re.sub("<e:timePeriod>.*?</e:timePeriod>", "", text)
    return text.replace("<e:IntervalBlock>", "<e:IntervalBlock>" + tags(interval=tags(**interval)))


FIRST_DAY = np.arange(48) < 24
LEGAL = {
    "no timePeriod": without_periods(channel("A", 1, WH, intervalLength=3600), {"start": START}),
    "only the block's length": without_periods(
        channel("A", 1, WH), {"start": START, "duration": 48 * 3600}
    ),
    "transmission": channel("A", 1, WH, commodity=26),
    "tiers": channel("A", 1, WH * FIRST_DAY, consumptionTier=1)
    + channel("A", 2, WH * ~FIRST_DAY, consumptionTier=2),
    "tiers and their sum": channel("A", 1, WH * FIRST_DAY, consumptionTier=1)
    + channel("A", 2, WH * ~FIRST_DAY, consumptionTier=2)
    + channel("A", 3, WH),
    "times of use": channel("A", 1, WH - 50, tou=1) + channel("A", 2, WH * 0 + 50, tou=10),
    "legs": channel("A", 1, WH / 2, phase=528) + channel("A", 2, WH / 2, phase=272),
    "phases": "".join(channel("A", n, WH / 3, phase=n) for n in (128, 64, 32)),
    "phases and their sum": "".join(channel("A", n, WH / 3, phase=n) for n in (129, 65, 33))
    + channel("A", 1, WH, phase=225),
    "total flow": channel("A", 1, WH + 7, flowDirection=20)
    + channel("A", 2, WH * 0 + 7, flowDirection=19),
    "total flow alone": channel("A", 1, WH, flowDirection=20),
}


@pytest.mark.parametrize("name", LEGAL)
def test_legal_green_button_feeds(load, name):
    readings = load(feed(LEGAL[name]))
    assert readings.import_kwh == pytest.approx(WH.sum() / 1000)
    assert readings.table.index[0] == pd.Timestamp(START, unit="s", tz="UTC")
    assert (readings.step, len(readings.table)) == (3600, 48)
