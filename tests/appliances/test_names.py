import pytest

from wattsplit.appliances import KINDS, kind_of, label, plain_kind, spoken, standard_name


def test_only_loads_that_can_wait_are_flexible():
    waiting = ["car", "Car charger", "ev_2", "pool_pump", "dish washer", "dryer", "pool heater"]
    wanted_now = ["car_wash", "car park lights", "pool_lights", "pressure_washer", "air_dryer"]
    assert [name for name in waiting + wanted_now if kind_of(name).flexible] == waiting


@pytest.mark.parametrize(
    ("name", "group"),
    [
        ("Garage fridge 2", "refrigeration"),
        ("heat pump dryer", "laundry"),
        ("heat_pump_water_heater", "hot_water"),
        ("floor heating", "heating"),
        ("chiller_1", "cooling"),
        ("press", ""),
    ],
)
def test_a_users_own_name_tells_the_end_use_but_no_power_or_colour(name, group):
    kind = kind_of(name)
    assert (kind.group, kind.on_w, kind.colour) == (group, None, "")


def test_spelling_does_not_change_a_kind():
    assert kind_of(" Washing-Machine") is KINDS["washing_machine"]


def test_each_alias_means_one_kind():
    for name, kind in KINDS.items():
        assert all(standard_name(alias) == name for alias in kind.aliases.split())
        assert not set(kind.aliases.split()) & set(KINDS)


def test_headings_and_sentences():
    names = ["ev", "washing_machine", "press_2"]
    assert list(map(label, names)) == ["EV", "Washing machine", "Press 2"]
    assert list(map(spoken, names)) == ["the EV", "the washing machine", "press 2"]


@pytest.mark.parametrize(
    ("label", "kind"),
    [
        ("Water Heater-Water Heater", "water_heater"),
        ("Kitchen-Kitchen Stove", "stove"),
        ("sensor.bosch_dishwasher_energy", "dishwasher"),
        ("Clothes Dryer (L2)", "dryer"),
        ("Washer/Dryer", "washer_dryer"),
        ("EV charger", "ev"),
        ("A/C", "air_conditioner"),
        ("Wärmepumpe", "heat_pump"),
        ("Hair dryer", "hair_dryer"),
        ("Hand dryer", None),
        ("Garage fridge", None),
        ("Fridge 2", None),
        ("Oven light", None),
        ("Dryer vent fan", None),
        ("Kitchen & dishwasher", None),
        ("Sockets/microwave", None),
        ("water_heater_and_ac", None),
        ("Pool heat pump", None),
        ("Gas water heater", None),
        ("Shower room", None),
        ("Laundry", None),
        ("Circuit_5", None),
    ],
)
def test_a_circuit_has_a_kind_only_where_that_is_plain(label, kind):
    assert plain_kind(label) == kind
