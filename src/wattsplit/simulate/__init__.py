"""Seeded, simulated sites and appliances: for the demo, for tests and for augmentation."""

from wattsplit.simulate.homes import OWNED, simulate_device, simulate_home
from wattsplit.simulate.station import simulate_station

__all__ = ["OWNED", "simulate_device", "simulate_home", "simulate_station"]
