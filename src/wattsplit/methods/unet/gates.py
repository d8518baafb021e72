"""Giving back the energy of runs that the network is never sure of.

A gate opens only where a run is more likely than not. An hourly meter seldom makes a dishwasher's
run that likely, so the dishwasher would come out near 0 kWh.
"""

import torch
from torch import Tensor

from wattsplit.methods.unet.network import SHARPNESS, Heads, UNet, gated
from wattsplit.training.windows import Windows

_WINDOWS = 256
_MAX_SHIFT = 4.0  # in log-odds: a gate then opens at a chance of 2%
_HALVINGS = 8


@torch.no_grad()
def lower_gates(network: UNet, windows: Windows, least_energy: float) -> None:
    """Let each appliance's gates open at lower odds, until it has this share of its true energy.

    The energy goes to its likeliest runs. An appliance that already has that much is left alone.
    """
    inputs, truth = map(torch.from_numpy, windows.batch(_WINDOWS))
    pieces = [network.heads(network.hidden(some)[0], phase=0) for some in inputs.split(16)]
    heads = Heads(*map(torch.cat, zip(*pieces, strict=True)))
    truth = truth[:, :, :: network.shape.patch]
    wanted = least_energy * truth.abs().nansum((0, 2))

    def falls_short(shift: Tensor) -> Tensor:
        runs, high = (SHARPNESS * (odds + shift[:, None]) for odds in (heads.runs, heads.runs_high))
        watts = gated(heads._replace(runs=runs, runs_high=high)) + network.standby_w
        return watts.abs().where(truth == truth, 0).sum((0, 2)) < wanted

    shift = torch.zeros_like(wanted)
    for halving in range(1, _HALVINGS + 1):
        further = shift + _MAX_SHIFT / 2**halving
        shift = further.where(falls_short(further), shift)
    for gate in network.head[:2]:
        gate.get_parameter("bias").add_(shift.repeat_interleave(network.shape.patch))
