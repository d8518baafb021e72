"""Training a copy of one network on the taught appliances."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from wattsplit.evaluation import on_threshold
from wattsplit.methods._unet_loss import running_w
from wattsplit.methods._unet_network import LOW, SHARPNESS, UNet, gated
from wattsplit.methods._unet_start import resumed, saved_shape
from wattsplit.model import Appliance, Network, OnnxNetwork
from wattsplit.model.network import Array
from wattsplit.readings import Grid, resample
from wattsplit.teaching import X
from wattsplit.teaching.home import Home
from wattsplit.teaching.subject import Subject, reviewed
from wattsplit.teaching.windows import Windows
from wattsplit.training.export import export_network
from wattsplit.training.loop import Batch, Plan, Progress, run_training, seeded, short_floats
from wattsplit.training.muon import Muon

_CHUNK = 1 << 15


def tune(
    base: Network,
    home: Home,
    subjects: Sequence[Subject],
    effort: float,
    seed: int,
    progress: Progress,
) -> OnnxNetwork:
    """Return a network for the subjects alone. Their ranges are still to be set."""
    old, rng = saved_shape(base), np.random.default_rng(seed)
    with seeded(seed):
        everything = range(len(old.usual_w))
        before = _estimate(resumed(base, old, everything, [True for _ in everything]), home)
        kin, alike = zip(*(_kin(subject, base, before) for subject in subjects), strict=True)
        shape = old.model_copy(
            update={
                "usual_w": tuple(s.sign * s.habit.level_w for s in subjects),
                "standby_w": tuple(s.sign * s.standby_w for s in subjects),
            }
        )
        network = resumed(base, shape, kin, alike).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        seen = before[list(kin)] * np.array(alike)[:, None]
        size = max(X.strides * shape.stride, -(-5 * shape.day // shape.stride) * shape.stride)
        for number in range(X.passes):
            if number:
                seen = _estimate(network, home)
            subjects = [reviewed(s, home, own) for s, own in zip(subjects, seen, strict=True)]
            X.log.append((kin[0], int(alike[0]), len(subjects[0].found), len(subjects[0].rivals)))
            _train(
                network,
                Windows(home, subjects, size, rng),
                max(1, round(effort * X.batches / X.passes)),
                lambda done, number=number: progress((number + done) / X.passes),  # type: ignore[misc]
            )
    card = base.card.model_copy(
        update={
            "appliances": tuple(map(_describe, subjects)),
            "settings": shape.model_dump(mode="json"),
            "block": None,  # a doubt learnt from so few runs would be too small
            "min_seconds": 0,
        }
    )
    return export_network(network, card)


def _kin(subject: Subject, base: Network, estimates: Array) -> tuple[int, bool]:
    """Return the row of the appliance to start from, and whether it already sees these runs."""
    if subject.name in base.card.names:
        return base.card.names.index(subject.name), True
    rows = np.flatnonzero(~np.isnan(subject.known))
    truth, usual = subject.known[rows], np.array(saved_shape(base).usual_w) * subject.sign
    shared = np.minimum(estimates[:, rows], truth).sum(1) / np.maximum(
        estimates[:, rows], truth
    ).sum(1)
    if (best := shared * (usual > 0)).max() > 0.3:
        return int(best.argmax()), True
    distance = np.abs(np.log(np.abs(usual) / subject.habit.level_w)) + 10 * (usual < 0)
    return int(distance.argmin()), False


@torch.no_grad()
def _estimate(network: UNet, home: Home) -> Array:
    """Return the size of each appliance's watts above standby, in the home's rows."""
    shape, own = network.shape, Grid(0, home.step, len(home.mains))
    grid = own.at_step(home.card.step)
    margin = -(-shape.context // shape.stride) * shape.stride
    ends = (margin, margin + -grid.size % shape.stride)
    inputs = torch.from_numpy(np.pad(resample(home.inputs, own, grid), ((0, 0), ends), "edge"))
    network.eval()
    pieces = [
        network(inputs[None, :, first : first + _CHUNK + 2 * margin])[0][0, :, margin:-margin]
        for first in range(0, grid.size, _CHUNK)
    ]
    watts = (torch.cat(pieces, 1)[:, : grid.size] - network.standby_w) * network.usual_w.sign()
    return resample(watts.clamp(min=0).numpy(), grid, own)


def _train(network: UNet, windows: Windows, count: int, progress: Progress) -> None:
    def batches() -> Iterator[Batch]:
        for _ in range(count):
            yield [torch.from_numpy(array) for array in windows.batch(X.batch)]

    weights = {n: w for n, w in network.named_parameters() if "judge" not in n}
    hidden = (
        [n for n in weights if n.endswith("weight") and not n.startswith(("stem", "head"))]
        if X.muon
        else []
    )
    rest = [weight for name, weight in weights.items() if name not in hidden]
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW(rest, lr=X.lr, betas=(0.9, 0.98), weight_decay=0, fused=True)
    ]
    if hidden:
        optimisers.append(Muon([weights[name] for name in hidden], lr=X.muon, decay=0))
    plan = Plan(
        1, rate=lambda done: min(0.1 + 10 * done, 1.0, 0.05 + 1.5 * (1 - done)), max_gradient=2.0
    )
    run_training(network, optimisers, _loss, batches, count, lambda _: 0.0, plan, progress)


def _loss(network: nn.Module, batch: Batch) -> Tensor:
    """As in training from nothing, but with each appliance's errors relative to its own power."""
    assert isinstance(network, UNet)
    (inputs, truth), usual = batch, network.usual_w
    phase = int(torch.randint(network.shape.patch, ()))
    truth = truth[:, :, phase :: network.shape.patch] / usual
    known, truth = (truth == truth).float(), truth.nan_to_num()
    least = torch.tensor([[running_w(watts) / abs(watts)] for watts in network.shape.usual_w])
    runs, high = (truth > least).float(), (truth > LOW).float()
    with short_floats():
        heads = network.heads(network.hidden(inputs)[0], phase)
    sharp = heads._replace(runs=heads.runs * SHARPNESS, runs_high=heads.runs_high * SHARPNESS)
    level = torch.lerp(heads.low, heads.high, high) / usual
    errors = runs * (level - truth).abs() + X.out * known * (gated(sharp) / usual - truth).abs()
    return 30 * (
        X.level * errors.mean()
        + binary_cross_entropy_with_logits(heads.runs, runs, known) / 3
        + binary_cross_entropy_with_logits(heads.runs_high, high, known + X.missed * high)
    )


def _describe(subject: Subject) -> Appliance:
    return Appliance(
        name=subject.name,
        sign="load" if subject.sign > 0 else "generation",
        on_w=on_threshold(subject.name, subject.known + subject.standby_w),
        mean_w=float(np.nanmean(subject.believed)) + subject.standby_w,
    )
