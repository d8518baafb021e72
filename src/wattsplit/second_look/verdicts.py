"""What the judges make of a group of runs, and of a single run."""

import numpy as np

from wattsplit.readings import Array
from wattsplit.readings.runs import runs as true_runs
from wattsplit.second_look.candidates import APPLIANCES, Candidates
from wattsplit.second_look.grouping import STATISTICS
from wattsplit.second_look.tracing import ON, Trace

# What a group may be. A `compressor` heats or cools; the survey of the site says which.
MACHINES = ("water_heater", "compressor", "ev", "space_heater", "pump", "furnace", "lighting")
KINDS = (*APPLIANCES, *MACHINES, "unknown")
_TRACE_FEATURES = 7


def run_features(runs: Candidates, signatures: Array, chances: Array, appliances: Array) -> Array:
    """Return what is known of each run, of its groups, and of how like each appliance's it is."""
    usual = signatures @ chances**2 / (np.einsum("gr,gr->r", chances, chances) + 1e-3)
    heard = runs.heard.reshape(5 * (len(APPLIANCES) + 1), -1)
    belonging = chances.max(axis=0, initial=0), chances.sum(axis=0).clip(max=2)
    site = dict(zip(STATISTICS, appliances[:, :, None], strict=True))
    apart = np.abs(runs.features[0] - site["level"]) / np.exp(site["level_spread"])
    alike = np.exp(-(apart.clip(max=8) ** 2) / 4)
    shown = np.tanh(np.exp(site["count"]) / 4)  # how far the site has shown what its own is like
    rows = [runs.features, np.log(runs.chance), heard, usual, *belonging]
    return np.vstack([*rows, alike * shown, (1 - alike) * shown * runs.shares[:-1]])


def group_features(signature: Array, trace: Trace | None, step: int, mean_w: float) -> Array:
    """Return a signature with what its trace shows, if it has been traced. Watts are a home's."""
    if trace is None:
        return np.append(signature, np.zeros(_TRACE_FEATURES, np.float32))
    own = dict(zip(STATISTICS, signature, strict=True))
    ratio = trace.watts / np.exp(own["level"])
    on = ratio > ON
    running, rows, count = ratio * on, np.count_nonzero(on) + 1, len(true_runs(on)) + 1
    mean, square = (running.sum() + 1) / rows, (running @ running + 1) / rows
    size = np.log(trace.watts.mean() / mean_w + 1e-4)
    features = [
        1,
        ratio @ trace.chance / (ratio.sum() + 1e-3),
        size - own["size"],
        mean,
        np.sqrt(max(square - mean**2, 0)),
        np.log(rows * step / count) - own["length"],
        np.sqrt((rows - 1) / len(on)),
    ]
    return np.append(signature, np.array(features, np.float32))
