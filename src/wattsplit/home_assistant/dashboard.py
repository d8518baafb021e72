"""The Energy dashboard's settings: the meters that they name, and wattsplit's own entries."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.home_assistant.connection import RefusedError
from wattsplit.home_assistant.ids import BATTERY, GENERATED, statistic_id
from wattsplit.home_assistant.recorder import Recorder, is_own
from wattsplit.readings import MAINS, Finding, is_appliance
from wattsplit.readings.names import name_key

Setting = dict[str, Any]
SOLAR = "solar"
_SOURCES, _DEVICES = "energy_sources", "device_consumption"
_FROM = ("stat_energy_from", "stat_energy_to_home", "stat_energy_to_grid")
_TO = ("stat_energy_to", "stat_energy_from_grid", "stat_energy_from_solar")
# Whether each kind of power sensor counts what comes from its source, or what goes to it.
_POWER_FROM = ("stat_rate", "stat_rate_from", "stat_rate_to_home", "stat_rate_to_grid")
_POWER_TO = ("stat_rate_inverted", "stat_rate_to", "stat_rate_from_grid", "stat_rate_from_solar")


@dataclass(frozen=True)
class Meter:
    """The statistics that add to one column of readings, and those that are taken from it."""

    column: str
    plus: tuple[str, ...]
    minus: tuple[str, ...] = ()
    power: tuple[tuple[str, int], ...] = ()  # sensors that show the same in detail, with signs
    parent: str | None = None  # the statistic of a device that includes this one
    net: bool = False  # a fall is export. The dashboard takes it as zero.

    @property
    def key(self) -> str:
        """A name that outlasts a change of the device's."""
        return self.column if self.column in (MAINS, SOLAR, BATTERY) else self.plus[0]


@dataclass(frozen=True)
class Setup:
    """What a home measures."""

    grid: Meter
    supplies: tuple[Meter, ...]  # solar and battery
    devices: tuple[Meter, ...]
    zone: str
    currency: str
    price: float | None  # of a kWh, if the dashboard has one fixed price
    findings: tuple[Finding, ...]

    @property
    def meters(self) -> tuple[Meter, ...]:
        return (self.grid, *self.supplies, *self.devices)

    @property
    def statistics(self) -> list[str]:
        return list(dict.fromkeys(id for m in self.meters for id in (*m.plus, *m.minus)))


def read_setup(recorder: Recorder, sensors: Sequence[str] = ()) -> Setup:
    """Find the meters. `sensors` stand in for the grid's import, its power, or both."""
    settings, left_out = _settings(recorder), list[str]()

    def usable(ids: Iterable[str | None], kind: str) -> tuple[str, ...]:
        named = [id for id in dict.fromkeys(ids) if id and not is_own(id)]
        left_out.extend(id for id in named if recorder.measures(id) != kind)
        return tuple(id for id in named if recorder.measures(id) == kind)

    def meter(column: str, entries: list[Setting], sign: int) -> Meter:
        """`sign` is that of what comes from the source."""
        ways = [usable((e.get(k) for e in entries for k in way), "energy") for way in (_FROM, _TO)]
        configs = [entry.get("power_config") or entry for entry in entries]
        power = [
            (id, way)
            for keys, way in ((_POWER_FROM, sign), (_POWER_TO, -sign))
            for id in usable((config.get(key) for config in configs for key in keys), "power")
        ]
        return Meter(column, ways[sign < 0], ways[sign > 0], tuple(power))

    def sources(kind: str) -> list[Setting]:
        """In older versions, a grid has lists of its flows."""
        entries = [entry for entry in settings[_SOURCES] if entry["type"] == kind]
        lists = ("flow_from", "flow_to", "power")
        return [
            e for entry in entries for e in (entry, *(f for k in lists for f in entry.get(k, ())))
        ]

    grid = _with_sensors(meter(MAINS, sources("grid"), 1), sensors, recorder)
    supplies = [meter(kind, sources(kind), -1) for kind in (SOLAR, BATTERY)]
    if not grid.plus and not grid.power:  # a meter of the home's whole use needs no supplies
        whole = [entry | {_FROM[0]: entry[_TO[0]], _TO[0]: None} for entry in sources("home")]
        grid, supplies = meter(MAINS, whole, 1), []
    if not grid.plus:
        grid = replace(grid, plus=_of_sign(grid, 1), minus=_of_sign(grid, -1), net=True)
    if not grid.plus + grid.minus:
        raise WattsplitError(
            "the Energy dashboard has no grid meter with statistics. Add one in its settings, "
            f"or name the meter's energy or power sensor with {wording.option('sensor')}."
            f"{_candidates(recorder)}"
        )
    by_id = {entry["stat_consumption"]: entry for entry in settings[_DEVICES]}
    devices = _devices([by_id[id] for id in usable(by_id, "energy")], recorder)
    prices = {e.get("number_energy_price") for e in sources("grid") if e.get(_FROM[0])}
    message = "{} has no statistics of electric energy or power, and is left out."
    return Setup(
        grid,
        tuple(supply for supply in supplies if supply.plus + supply.minus),
        tuple(devices),
        recorder.config["time_zone"],
        recorder.config["currency"],
        prices.pop() if len(prices) == 1 else None,
        tuple(Finding("passed_over", message.format(id)) for id in left_out),
    )


def _of_sign(meter: Meter, sign: int) -> tuple[str, ...]:
    return tuple(id for id, own in meter.power if own == sign)


def _with_sensors(grid: Meter, sensors: Sequence[str], recorder: Recorder) -> Meter:
    for id in sensors:
        if is_own(id) or not recorder.measures(id):
            raise WattsplitError(
                f"{id} has no statistics of energy or power. Check its name, and that it has a "
                f"state class; a new sensor takes an hour.{_candidates(recorder)}"
            )
    energy, power = (
        tuple(id for id in dict.fromkeys(sensors) if recorder.measures(id) == kind)
        for kind in ("energy", "power")
    )
    grid = replace(grid, plus=energy, net=not grid.plus) if energy else grid
    return replace(grid, power=tuple((id, 1) for id in power)) if power else grid


def _candidates(recorder: Recorder) -> str:
    ids = [id for id in recorder.statistics if recorder.measures(id) and not is_own(id)]
    return f" There are: {', '.join(ids[:6])}{', and more' * (len(ids) > 6)}." if ids else ""


def _devices(entries: Sequence[Setting], recorder: Recorder) -> Iterator[Meter]:
    """Name each device as the dashboard does, or else by its id."""
    listed = [] if all(entry.get("name") for entry in entries) else recorder.call("get_states")
    states = {state["entity_id"]: state["attributes"] for state in listed}
    taken = {SOLAR, BATTERY}
    for entry in entries:
        id, power = entry["stat_consumption"], entry.get("stat_rate", "")
        name = entry.get("name") or states.get(id, {}).get("friendly_name")
        name = " ".join(str(name or recorder.statistics[id]["name"] or id).split())
        name = name if is_appliance(key := name_key(name)) and key and key not in taken else id
        taken.add(key)
        detail = ((power, 1),) if recorder.measures(power) == "power" else ()
        yield Meter(name, (id,), (), detail, entry.get("included_in_stat"))


def shown(recorder: Recorder) -> set[str]:
    """Return the ids that the dashboard's settings refer to."""
    settings = _settings(recorder)
    return {id for entry in (*settings[_SOURCES], *settings[_DEVICES]) for id in _ids(entry)}


def show_only(recorder: Recorder, ids: Collection[str]) -> None:
    """Make these the statistics of wattsplit's on the dashboard. Other entries stay as they are.

    Estimated generation becomes a source, or the loads would exceed the use that it shows.
    """
    before = _settings(recorder)
    gone = {id for entries in before.values() for e in entries for id in _ids(e)} - set(ids)
    after = {
        key: [
            {k: v for k, v in entry.items() if not (k == "included_in_stat" and v in gone)}
            for entry in entries
            if not gone & _ids(entry | {"included_in_stat": None})
        ]
        for key, entries in before.items()
    }
    new = set(ids) - {id for entries in after.values() for e in entries for id in _ids(e)}
    charged = statistic_id(BATTERY)
    if (both := {charged, charged + GENERATED}) <= new:
        after[_SOURCES].append({"type": BATTERY, _FROM[0]: charged + GENERATED, _TO[0]: charged})
        new -= both
    for id in sorted(new):
        if id.endswith(GENERATED):
            after[_SOURCES].append({"type": SOLAR, _FROM[0]: id})
        else:
            after[_DEVICES].append({"stat_consumption": id})
    if changed := {key: entries for key, entries in after.items() if entries != before[key]}:
        recorder.call("energy/save_prefs", **changed)


def _ids(entry: Setting) -> set[str]:
    """Return the statistics of wattsplit's that an entry refers to."""
    return {id for key, id in entry.items() if "stat" in key and isinstance(id, str) and is_own(id)}


def _settings(recorder: Recorder) -> dict[str, list[Setting]]:
    try:
        settings = recorder.call("energy/get_prefs")
    except RefusedError as error:
        if error.code not in ("not_found", "unknown_command"):  # it was never set up
            raise
        settings = {}
    return {key: settings.get(key, []) for key in (_SOURCES, _DEVICES)}
