"""Models, their file, and splitting a meter with them."""

from wattsplit.model.archive import Model, builtin_model, load_model
from wattsplit.model.card import Appliance, Card, NetworkCard, Scores, TrainingSite
from wattsplit.model.network import Network, OnnxNetwork
from wattsplit.model.profile import ALWAYS_ON, SiteProfile
from wattsplit.model.result import Split
from wattsplit.model.splitting import estimate, split_readings

__all__ = [
    "ALWAYS_ON",
    "Appliance",
    "Card",
    "Model",
    "Network",
    "NetworkCard",
    "OnnxNetwork",
    "Scores",
    "SiteProfile",
    "Split",
    "TrainingSite",
    "builtin_model",
    "estimate",
    "load_model",
    "split_readings",
]
