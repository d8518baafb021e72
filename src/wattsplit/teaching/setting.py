"""What a lesson starts from, whether its labels are marks or logs."""

from typing import NamedTuple

import numpy as np

from wattsplit.model import Model, Network
from wattsplit.readings import Array, Finding, Readings
from wattsplit.splitting import Split, parts_of
from wattsplit.training.sites import Site


class Setting(NamedTuple):
    """For the appliances that go on from one network. What is worth telling joins `findings`."""

    model: Model
    base: Network
    meter: Readings
    site: Site
    before: Split | None  # made only if the model knows one of the appliances
    findings: list[Finding]

    def sign(self, name: str) -> str:
        return getattr(parts_of(self.model).get(name), "sign", "load")

    def seen(self, name: str) -> Array:
        """Return the size of the model's estimate so far, from the mains alone."""
        if not self.before or name not in self.before.table:
            return np.zeros(len(self.site.mains), np.float32)
        return np.abs(np.nan_to_num(self.site.timeline.take(self.before.table[name].to_numpy())))

    def tell(self, finding: str, name: str, message: str, found: float) -> None:
        """Add a finding, with the share of the labels left out that the lesson `found`."""
        self.findings.append(
            Finding(finding, message, {"appliance": name, "found": round(found, 3)})
        )

    def keep(self, name: str, found: float) -> None:
        """Say that an appliance is not taught, since the model is the better."""
        message = f"{name} stays as it was: the model finds its runs as well as a lesson."
        self.tell("not_taught", name, message, found)
