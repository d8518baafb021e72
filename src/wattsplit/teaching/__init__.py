"""Adapting a model to one home, from a few marked runs or a smart plug's log."""

from types import SimpleNamespace

X = SimpleNamespace(
    accept=1.0, reject=1.8, bystander=2.0, untouched=0.2, rest=0.1, second=0.2, rivals=0.2,
    in_log=0.7, scale=0.04, swap=0.3, crowd=6, paste=0.6, found=0.5, pace=0.2, strides=16,
    passes=2, batches=600, batch=8, muon=0.004, lr=0.001, out=0.3, level=1.0, missed=0.5, log=[],
)  # fmt: skip
