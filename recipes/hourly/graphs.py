"""The hourly network as the two graphs and the card that a model file holds."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from hourly.fridges import Fridges
from hourly.network import (
    CHANCES,
    CONTEXT,
    DRAWN,
    LEVELS,
    LOG_WEEKS,
    OUTPUTS,
    ROWS,
    SHARES,
    SITE,
    TRAITS,
    HourlyNetwork,
    or_zero,
)
from hourly.presence import LEARNT, PresenceNetwork
from wattsplit.model import Appliance, NetworkCard, OnnxNetwork
from wattsplit.model.card import Architecture, Sign, Spread, SurveyCard
from wattsplit.model.habits import REACH_HOURS
from wattsplit.model.histograms import BINS, CHANNELS, HEIGHTS
from wattsplit.readings import HOUR
from wattsplit.training.export import export_graph

KINDS: dict[str, tuple[str, ...]] = {"heating": ("heat_pump", "space_heater")}
GROUPS = {
    "heating": KINDS["heating"],
    "heating_and_cooling": (*KINDS["heating"], "air_conditioner"),
}
APPLIANCES = (*KINDS["heating"], *OUTPUTS[1:-3], "battery")
SIGNS: dict[str, Sign] = {"solar": "generation", "battery": "both"}
# A miss loses a load's whole figure, and `--has-not` undoes a false find. So a miss counts twice,
# and a load is found from a chance of a third. Where a meter hides a water heater's peaks, its
# chance stays near the share of homes that have one, and a third would find it in most of them.
# Fewer users than composed sites are in the south. A home taken for a business loses all its parts.
_FOUND_ABOVE = {"water_heater": 0.5, "solar": 0.5, "battery": 0.5, "business": 0.8, "south": 0.7}
_STORED_HOURS, _EFFICIENCY = 48, 0.92
# It is surer of the homes that it trained on than it should be of others, so some doubt is added.
_MISSED_OF_SAID, _LEAST_FALSE = 0.2, 0.4
_FRIDGE = OUTPUTS.index("fridge")
_ON_W = {"fridge": 50.0}
_FINE_STEP = 60  # up to here, the fine network shows each laundry machine by itself

Blend = tuple[float, float, float]  # the weights of the two networks' log-odds, and an offset


class Networks(NamedTuple):
    hourly: HourlyNetwork
    presence: PresenceNetwork
    fridges: Fridges


class Calibration(NamedTuple):
    """What the sites that were left out decide."""

    odds: Mapping[str, Blend] = {}
    spreads: Mapping[str, tuple[Spread, ...]] = {}  # for appliances, groups and `always_on`
    by_month_only: tuple[str, ...] = ()
    in_business: tuple[str, ...] = ()


class _Surveying(nn.Module):
    def __init__(self, networks: Networks, odds: Mapping[str, Blend]) -> None:
        super().__init__()
        self.network, self.presence = networks.hourly, networks.presence
        slopes, seconds, offsets = torch.tensor([odds.get(n, (1.0, 0.0, 0.0)) for n in CHANCES]).T
        self.slopes, self.offsets = nn.Buffer(slopes.clone()), nn.Buffer(offsets.clone())
        self.seconds = nn.Buffer(seconds.diag()[[CHANCES.index(name) for name in LEARNT]])

    def forward(self, inputs: Tensor, site: Tensor, histograms: Tensor) -> tuple[Tensor, Tensor]:
        looked = self.network.look(*self.network.embed(inputs, site))
        evidence = looked.evidence.sum(2) / looked.seen.sum(2).clamp(min=1e-6)
        odds = self.network.survey(evidence, site)[1] * self.slopes + self.offsets
        each = [*(odds + self.presence(histograms, site) @ self.seconds).split(1, 1)]
        each[CHANCES.index("business")] = _with_size(each[CHANCES.index("business")], site)
        return evidence, torch.cat(each, 1)


def _with_size(odds: Tensor, site: Tensor) -> Tensor:
    """Add to the log-odds of a business what its size says, and trust that more in a short file.

    No composed business is smaller than 700 W, so the network cannot know that few real ones are.
    """
    log_w = torch.log(site[:, :1] + 1) + site[:, LEVELS + SHARES, None]
    trust = (2 * torch.exp(2 * site[:, LOG_WEEKS, None])).clamp(max=1)  # full from two days
    drawn = torch.log(site[:, DRAWN, None] + 1) + site[:, LEVELS + SHARES, None]  # less export
    small, large = (drawn - math.log(700)).clamp(max=0), (log_w - math.log(12_000)).clamp(min=0)
    return trust * odds + (1 - trust) * 3 * (log_w - math.log(5000)) + 5 * small + 3 * large


class _Splitting(nn.Module):
    def __init__(self, networks: Networks) -> None:
        super().__init__()
        self.network, self.fridges = networks.hourly, networks.fridges

    def forward(self, inputs: Tensor, vector: Tensor) -> tuple[Tensor, Tensor]:
        network, site = self.network, vector[:, :SITE]
        signature = network.survey(vector[:, SITE:], site)[0]
        hours = network.embed(inputs, site)[0]
        watts, false, missed = network.decode(inputs, site, hours, signature)
        said = functional.avg_pool1d(watts[:, :-1].abs(), 24)
        false, missed = _LEAST_FALSE + (1 - _LEAST_FALSE) * false, missed + _MISSED_OF_SAID * said
        base = watts[:, _FRIDGE, None] + watts[:, -1:]
        fridges = self.fridges.watts(
            base, or_zero(inputs[:, -1:]), (site[:, -1:, None] > 0).float()
        )
        watts = _with_fridges(_conserving(watts, inputs[:, :1]), fridges)
        daily = functional.avg_pool1d(fridges, 24)  # their range is in proportion to them
        false, missed = _with_fridges(false, 1 + 0 * daily), _with_fridges(missed, daily)
        # The heating goes to the kind that the site is taken to have.
        pump, heater = site[:, SITE - len(TRAITS) :][:, :2, None].split(1, 1)
        kinds = torch.cat([pump >= heater, pump < heater], 1).float()

        def named(rows: Tensor, battery_weight: float = 1.0) -> Tensor:
            uses, flows = rows[:, 1 : len(OUTPUTS) - 3], rows[:, len(OUTPUTS) - 3 :][:, :2]
            battery = battery_weight * flows.sum(1, keepdim=True)
            return torch.cat([rows[:, :1] * kinds, uses, battery], 1)

        return named(watts), torch.cat([named(false, 0.5), named(missed)], 1)


def _with_fridges(rows: Tensor, fridges: Tensor) -> Tensor:
    return torch.cat([rows[:, :_FRIDGE], fridges, rows[:, _FRIDGE + 1 :]], 1)


def _conserving(watts: Tensor, mains: Tensor) -> Tensor:
    """Let a battery give back no more than it took in the days around. The loads get that less."""
    before, solar, after, charge, discharge, _ = watts.split([4, 1, 2, 1, 1, 1], 1)
    took, gave = (
        functional.avg_pool1d(flow, 2 * _STORED_HOURS + 1, 1, _STORED_HOURS)
        for flow in (charge, -discharge)
    )
    possible = discharge * (_EFFICIENCY * took / (gave + 1e-3)).clamp(max=1)
    supply = or_zero(mains) - solar - charge - discharge
    kept = (1 - (possible - discharge) / supply.clamp(min=1)).clamp(min=0)
    return torch.cat([before * kept, solar, after * kept, charge, possible], 1)


def as_network(networks: Networks, calibration: Calibration) -> OnnxNetwork:
    """Return the networks as graphs. Their weights are rounded, in place, to pack smaller."""
    surveying = _Surveying(networks, calibration.odds).eval()
    splitting = _Splitting(networks).eval()
    with torch.no_grad():
        for weight in surveying.parameters():
            weight.copy_(weight.bfloat16())
    inputs, site = torch.ones(1, len(ROWS), 24 * 14), torch.ones(1, SITE)
    counts = torch.ones(1, len(CHANNELS), HEIGHTS, BINS)
    surveyed = {"inputs": inputs, "site": site, "histograms": counts}
    vector = torch.cat([site, surveying(**surveyed)[0].detach()], 1)
    return OnnxNetwork(
        card(calibration, networks.hourly.widths),
        export_graph(splitting, {"inputs": inputs, "site": vector}, ["watts", "doubt"]),
        b"",
        export_graph(surveying, surveyed, ["evidence", "odds"]),
    )


def card(calibration: Calibration, widths: tuple[int, int, int]) -> NetworkCard:
    appliances = [
        Appliance(
            name=name,
            sign=SIGNS.get(name, "load"),
            on_w=_ON_W.get(name, 200.0),
            min_step=_FINE_STEP + 1 if name == "laundry" else 1,
            by_hour=name not in calibration.by_month_only,
            in_business=name in calibration.in_business,
            spreads=calibration.spreads.get("heating" if name in KINDS["heating"] else name, ()),
            validated_on="added runs" if name in ("ev", "battery") else "real sites",
        )
        for name in APPLIANCES
    ]
    return NetworkCard(
        step=HOUR,
        max_step=HOUR,
        min_seconds=20 * HOUR,
        appliances=tuple(appliances),
        architecture=Architecture(name="hourly", version=2),
        context=REACH_HOURS + CONTEXT + _STORED_HOURS,
        stride=24,
        block=24,
        chunk=24 * 400,
        survey=SurveyCard(
            traits=TRAITS,
            kinds=KINDS,
            found_above={
                name: _FOUND_ABOVE.get(name, 1 / 3)
                for name in CHANCES
                if name not in KINDS["heating"]
            },
            floor_spreads=calibration.spreads.get("always_on", ()),
        ),
        settings={"widths": [*widths]},
    )
