"""The table of appliance facts."""

from functools import partial
from typing import NamedTuple

from wattsplit.readings import OTHER

ALWAYS_ON = "always_on"
CONTROLLED_LOAD = "controlled_load"  # what the network switches, on a register of its own


class Kind(NamedTuple):
    """One kind of appliance. The defaults are the careful answer for a load that nobody knows."""

    name: str
    aliases: str = ""  # its spellings in REDD, UK-DALE and NILM Metadata, typing errors and all
    words: str = ""  # a pattern: a user's own name that holds it is a load like this one
    label: str = ""  # where it is not the name with a capital
    colour: str = ""  # any two differ by 15 in CIELAB under each of three colour blindnesses
    on_w: float | None = None  # Kelly and Knottenbelt (2015), table 4
    reactive: tuple[float, float] | None = None  # of its motor: the most var a watt, up to watts
    runs_a_day: float = 0.0  # in a simulated home; infinite for what never stops
    owned: float = 0.4  # the share of simulated homes that have one
    group: str = ""  # its end use
    flexible: bool = False  # it could run at another time of day, with nobody the worse for it
    year_round: bool = False  # a few weeks of it can stand for a year
    seasonal: bool = False  # the weather or the daylight changes its use
    steady: bool = False  # a level that never stops, and no single machine
    pause_seconds: int = 120  # for which it may rest within one run
    single: bool = False  # a site rarely has two, so any circuit that ends in its name is the one
    holds: str = ""  # the kinds that a meter on it takes in


_cold = partial(Kind, group="refrigeration", year_round=True, pause_seconds=60)
_cooking = partial(Kind, group="cooking", year_round=True, single=True)
_laundry = partial(
    Kind, group="laundry", year_round=True, flexible=True, pause_seconds=1200, single=True
)
_dishes = partial(_laundry, group="dishes")
_seasonal = partial(Kind, seasonal=True)
_heating = partial(_seasonal, group="heating")

# Earlier rows win where a name has the words of several, and are kept when a data set's house has
# too many sub-meters to hold. The colours are Tol's and Okabe and Ito's, moved apart.
# fmt: off
_ROWS = (
    _cold("fridge", "refrigerator fridge_freezer", "fridge|refrigerat", colour="#7cc4ed",
          on_w=50, reactive=(1.2, 250), runs_a_day=float("inf"), owned=1),
    _cold("freezer", "chest_freezer", "freezer"),
    _cooking("kettle", "kettle_radio", "kettle", colour="#d35d00",
             on_w=1000, runs_a_day=5, owned=0.7),  # the paper's 2000 W misses 120 V kettles
    _cooking("microwave", "", "microwave", colour="#a6459a",
             on_w=200, reactive=(0.7, 2000), runs_a_day=3, owned=0.9),
    _dishes("dishwasher", "dish_washer dishwaser", "dish ?washer", colour="#0c6ec6",
            on_w=10, reactive=(1.2, 200), runs_a_day=0.9, owned=0.7),
    _laundry("washing_machine", "", "washing ?machine|washer|laundry", colour="#439d9f",
             on_w=20, reactive=(3.5, 250), runs_a_day=0.9, owned=0.9),
    _laundry("dryer", "tumble_dryer", "dr[yi]er", colour="#eaa7a3",
             reactive=(1.2, 250), runs_a_day=0.7, owned=0.5),
    _laundry("laundry", label="Laundry and dishes", holds="washing_machine dryer dishwasher"),
    _laundry("washer_dryer", on_w=20, reactive=(2.5, 250), holds="washing_machine dryer"),
    _cooking("oven", "electric_oven", "oven", colour="#8d1e48",
             runs_a_day=1, owned=0.7, pause_seconds=1200),
    _cooking("stove", "electric_stove electric_hob", r"stove|cooker|\bhob\b",
             runs_a_day=2, owned=0.5),
    _cooking("toaster", "", "toaster", runs_a_day=1.5, owned=0.6),
    _heating("space_heater", "electric_heat electric_heater electric_space_heater",
             runs_a_day=2, owned=0.2),
    _seasonal("lighting", "light lighting_circuit", "light", runs_a_day=5, owned=1),
    Kind("television", "tv primary_tv"),
    _seasonal("air_conditioner", "air_conditioning", r"cool|chill|air ?con|\bac\b",
              colour="#9d90f1", owned=0.13, group="cooling"),
    _heating("heat_pump", colour="#e29703", owned=0.13, holds="heat_pump air_conditioner"),
    _seasonal("water_heater", "immersion_heater electric_water_heating_appliance",
              "water ?heater|hot ?water|immersion|geyser", colour="#793c0f",
              owned=0.13, group="hot_water", flexible=True, single=True),
    Kind("ev", "electric_vehicle", r"\bev(se)?\b|\bcar( charg|\s*$)|vehicle|wallbox", "EV",
         colour="#0f7536", owned=0.13, group="car", flexible=True, year_round=True),
    _seasonal("pool_pump", "", r"\bpool\b", owned=0.13, flexible=True),
    _heating("furnace", "furance electric_furnace", "furnace|heat"),
    _heating("boiler", "gas_boiler", "boiler"),
    Kind("computer", "desktop_computer office_pc i7_desktop"),
    _cooking("coffee_maker", "coffee_machine nespresso_pixie", "coffee"),
    Kind("vacuum_cleaner", "hoover"),
    Kind("iron", "clothes_iron steam_iron"),
    Kind("hair_dryer", "hairdryer", year_round=True),
    Kind("treadmill", "running_machine"),
    Kind("games_console", "playstation ps4"),
    Kind("router", "adsl_router broadband_router"),
    Kind("disposal", "waste_disposal_unit"),
    Kind("miscellaneous", "miscellaeneous"),
    Kind("shower", "", "shower", colour="#332288", runs_a_day=2, owned=0.15, year_round=True,
         single=True),
    _seasonal("ventilation", "", r"air|hvac|pump|\bfan|vent|pool|humid"),
    Kind(CONTROLLED_LOAD, seasonal=True),
    Kind("electronics", runs_a_day=4, owned=1),
    Kind("unknown", runs_a_day=6, owned=1),
    Kind("solar", colour="#f8d23e", owned=0.13),
    Kind("battery"),
    Kind("pv", label="PV"),
    Kind("chp", label="CHP"),
    Kind(ALWAYS_ON, colour="#4a6469", steady=True),
    Kind(OTHER, label="Everything else", colour="#cbd5df"),
)
# fmt: on
KINDS = {kind.name: kind for kind in _ROWS}
