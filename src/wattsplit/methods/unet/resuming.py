"""Starting a U-Net from a saved one, which may know other appliances."""

from collections.abc import Sequence

import torch

from wattsplit.appliances import kind_of
from wattsplit.methods.unet.network import ARCHITECTURE, Heads, Shape, UNet
from wattsplit.model import Network, NetworkCard
from wattsplit.readings.names import name_key
from wattsplit.training.export import restore


def saved_unet(saved: Network) -> UNet | None:
    """Return a saved network in PyTorch; None if it is of another architecture or version."""

    def build(card: NetworkCard) -> UNet:
        shape = Shape.model_validate(card.settings)
        if len(shape.usual_w) != len(card.appliances):
            raise ValueError("its heads are not those of its appliances")
        return UNet(card.inputs, shape)

    return restore(saved, build) if saved.card.architecture == ARCHITECTURE else None


def known_as(name: str, card: NetworkCard) -> int | None:
    """Return an appliance's row in a network. One that holds several kinds is known as the last."""
    rows = {name_key(own): row for row, own in enumerate(card.names)}
    keys = [name_key(name), *reversed(kind_of(name).holds.split())]
    return next((rows[key] for key in keys if key in rows), None)


def is_familiar(names: Sequence[str], card: NetworkCard) -> bool:
    """Return whether a network knows a third of these appliances."""
    return 3 * sum(known_as(name, card) is not None for name in names) >= len(names)


def nearest_row(old: UNet, usual_w: float) -> int:
    """Return the appliance whose usual power is most like this, of its sign if any is."""
    ratios = old.usual_w[:, 0] / usual_w
    return int((ratios.abs().log().abs() + 10 * (ratios < 0)).argmin())


@torch.no_grad()
def resumed(old: UNet, shape: Shape, kin: Sequence[int | None], more: Sequence[str] = ()) -> UNet:
    """Return a network with the old one's layers, and heads for the appliances of `shape`.

    Each starts with the watts of its `kin`, a row of the old network. One with none starts from
    the row of most like power, scaled to its own. The doubt does not carry over to new training,
    and is soon learnt. It also reads `more` inputs, which at first change nothing.
    """
    new = UNet([*old.inputs, *more], shape)
    stem = torch.zeros_like(new.stem.weight)
    stem[:, : old.stem.in_channels] = old.stem.weight
    new.stem.load_state_dict({"weight": stem, "bias": old.stem.bias})
    for ours, theirs in zip(new.body, old.body, strict=True):
        ours.load_state_dict(theirs.state_dict())
    pairs = list(zip(kin, shape.usual_w, strict=True))
    rows = [nearest_row(old, usual) if row is None else row for row, usual in pairs]
    ratio = torch.tensor([1 if row is None else old.shape.usual_w[row] / w for row, w in pairs])
    same = torch.ones(len(rows))
    # A level is a multiple of the usual power, and the high one is counted from that power.
    scales, origins = Heads(same, same, ratio, ratio), (0, 0, 0, 1)
    for ours, theirs, scale, origin in zip(new.head, old.head, scales, origins, strict=True):
        weight, bias = (p.unflatten(0, (-1, shape.patch))[rows] for p in theirs.parameters())
        weight, bias = (
            weight * scale.view(-1, 1, 1, 1, 1),
            (bias + origin) * scale[:, None] - origin,
        )
        ours.load_state_dict({"weight": weight.flatten(0, 1), "bias": bias.flatten()})
    return new
