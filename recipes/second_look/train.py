"""Fitting one judge to its examples."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from second_look.examples import Examples, Windows
from second_look.tracer import Floats, exported, forward, new_layers
from wattsplit.model.judges import Judge, Tracer
from wattsplit.second_look.tracing import ON
from wattsplit.training.muon import Muon

_BATCH, _WINDOWS = 512, 16
_SHOWN = 500  # windows, that show the range of each layer's values
_MISSED = 1.15  # a missed watt costs this many false ones: absolute error alone under-counts


def fit(examples: Iterable[Examples], widths: tuple[int, ...], batches: int, noise: float) -> Judge:
    """Inputs are standardised and blurred by `noise`, so that no judge leans on a fine detail."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    features, targets, weights = (
        torch.from_numpy(np.concatenate([piece.T for piece in own if piece.size]))
        for own in zip(*examples, strict=True)
    )
    some = features[:: 1 + len(features) // 50_000].float()
    mean, spread = some.mean(dim=0), some.std(dim=0) + 0.05
    sizes = features.shape[1], *widths, targets.shape[1]
    linear = [torch.nn.Linear(*own) for own in pairwise(sizes)]
    network = torch.nn.Sequential(*(m for own in linear for m in (torch.nn.ReLU(), own)))[1:]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=batches)
    blur = noise * torch.randn(16 * _BATCH, len(mean))
    for number in range(batches):
        rows = torch.randint(len(features), (_BATCH,))
        given = (features[rows].float() - mean) / spread + blur[number * 37 % (15 * _BATCH) :][
            :_BATCH
        ]
        weight = weights[rows].float()
        loss = binary_cross_entropy_with_logits(network(given), targets[rows].float(), weight)
        optimiser.zero_grad()
        (loss / weight.mean()).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        linear[0].bias.sub_(linear[0].weight.div_(spread) @ mean)
        return Judge(tuple(torch.hstack([m.weight, m.bias[:, None]]).numpy() for m in linear))


def fit_tracer(examples: Iterable[Windows], batches: int) -> Tracer:
    torch.manual_seed(0)
    inputs, signatures, targets = (
        torch.from_numpy(np.concatenate(own)) for own in zip(*examples, strict=True)
    )
    mean, spread = signatures.float().mean(dim=0), signatures.float().std(dim=0) + 0.05
    layers = [layer.requires_grad_() for layer in new_layers(inputs.shape[2], len(mean))]
    optimisers = (
        Muon(layers[1:-1], 0.015, 0.01),
        torch.optim.Adam([layers[0], layers[-1]], lr=0.003),
    )
    rates = [optimiser.param_groups[0]["lr"] for optimiser in optimisers]
    inner = slice(Tracer.CONTEXT, -Tracer.CONTEXT)
    for number in range(batches):
        rows = torch.randint(len(inputs), (_WINDOWS,))
        given, true = inputs[rows].float(), targets[rows].float()
        usual = (signatures[rows].float() - mean) / spread
        said = forward(layers, given, (usual + 0.15 * torch.randn_like(usual))[:, None], Floats())
        ratio, odds = said[:, inner].unbind(dim=2)
        ratio = ratio + given[:, inner, -1]
        known, true = true == true, true.nan_to_num()
        error = (ratio - true).relu() + _MISSED * (true - ratio).relu() * (true > 0.05)
        on = binary_cross_entropy_with_logits(odds, (true > ON).float(), reduction="none")
        ((error + 0.3 * on) * known).mean().backward()
        for optimiser, rate in zip(optimisers, rates, strict=True):
            optimiser.param_groups[0]["lr"] = rate * min((number + 1) / 50, 1 - number / batches)
            optimiser.step()
            optimiser.zero_grad()
    with torch.no_grad():
        layers[0][:, :-1] /= spread
        layers[0][:, -1] -= layers[0][:, :-1] @ mean
    some = (own[:: 1 + len(own) // _SHOWN].float() for own in (inputs, signatures))
    return exported([layer.detach() for layer in layers], *some)
