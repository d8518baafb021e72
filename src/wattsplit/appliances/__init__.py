"""What is known about each kind of appliance, and what a name says about its kind."""

from wattsplit.appliances.circuits import circuit_name, covers, plain_kind
from wattsplit.appliances.kinds import ALWAYS_ON, CONTROLLED_LOAD, KINDS, Kind
from wattsplit.appliances.names import kind_of, label, spoken, standard_name

__all__ = [
    "ALWAYS_ON",
    "CONTROLLED_LOAD",
    "KINDS",
    "Kind",
    "circuit_name",
    "covers",
    "kind_of",
    "label",
    "plain_kind",
    "spoken",
    "standard_name",
]
