"""One vocabulary for the data sets' appliance labels. A user's own names never come here."""

import re

from wattsplit.readings import is_appliance

# Each name, with its other spellings in REDD, UK-DALE and NILM Metadata, typing errors and all.
# The first are kept when a house has too many to hold.
_SPELLINGS = {
    "fridge": "refrigerator fridge_freezer",
    "freezer": "chest_freezer",
    "kettle": "kettle_radio",
    "microwave": "",
    "dishwasher": "dish_washer dishwaser",
    "washing_machine": "",
    "dryer": "tumble_dryer",
    "washer_dryer": "",
    "oven": "electric_oven",
    "stove": "electric_stove electric_hob",
    "toaster": "",
    "space_heater": "electric_heat electric_heater electric_space_heater",
    "lighting": "light lighting_circuit",
    "television": "tv primary_tv",
    "air_conditioner": "air_conditioning",
    "heat_pump": "",
    "water_heater": "immersion_heater electric_water_heating_appliance",
    "ev": "electric_vehicle",
    "furnace": "furance electric_furnace",
    "boiler": "gas_boiler",
    "computer": "desktop_computer office_pc i7_desktop",
    "coffee_maker": "coffee_machine nespresso_pixie",
    "vacuum_cleaner": "hoover",
    "iron": "clothes_iron steam_iron",
    "hair_dryer": "hairdryer",
    "treadmill": "running_machine",
    "games_console": "playstation ps4",
    "router": "adsl_router broadband_router",
    "disposal": "waste_disposal_unit",
    "miscellaneous": "miscellaeneous",
}
VOCABULARY = tuple(_SPELLINGS)
_NAMES = {other: name for name, others in _SPELLINGS.items() for other in others.split()}


def appliance_name(label: str) -> str:
    """Return a label's name in the vocabulary; any other keeps its words, in lower case."""
    words = "_".join(re.findall(r"[^\W_]+", label.lower())) or "unknown"
    return _NAMES.get(words, words if is_appliance(words) else f"{words}_load")
