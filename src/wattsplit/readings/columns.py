"""The column names that mean something to wattsplit. Any other column is an appliance."""

MAINS = "mains"
OTHER = "other"
METER_INPUTS = ("mains_reactive", "voltage", "current", "power_factor")
IMPORT = "mains_import"
EXPORT = "mains_export"
REGISTERS = (IMPORT, EXPORT)  # both positive; `mains` is their difference
METER = (MAINS, *REGISTERS)

_RESERVED = frozenset({"time", MAINS, OTHER, *METER_INPUTS, *REGISTERS})


def is_appliance(column: str) -> bool:
    """Return whether a column holds an appliance's active power."""
    return column not in _RESERVED and not column.endswith("_reactive")
