"""Scoring estimates against sub-meters."""

from wattsplit.evaluation.fingerprint import fingerprint, trained_share
from wattsplit.evaluation.metrics import Tally, on_threshold, overall
from wattsplit.evaluation.scoring import Evaluation, evaluate_model, tally_site

__all__ = [
    "Evaluation",
    "Tally",
    "evaluate_model",
    "fingerprint",
    "on_threshold",
    "overall",
    "tally_site",
    "trained_share",
]
