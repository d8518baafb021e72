"""Seeded, simulated sites and appliances: for the demo, for tests and for augmentation."""

from wattsplit.simulate.homes import KINDS, simulate_device, simulate_home

__all__ = ["KINDS", "simulate_device", "simulate_home"]
