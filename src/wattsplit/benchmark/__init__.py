"""Comparing methods on sub-metered sites."""

from wattsplit.benchmark.folds import PROTOCOLS, slice_time
from wattsplit.benchmark.protocol_file import Period, Protocol, load_protocol
from wattsplit.benchmark.results import Benchmark, Failure, Trial
from wattsplit.benchmark.running import run_benchmark

__all__ = [
    "PROTOCOLS",
    "Benchmark",
    "Failure",
    "Period",
    "Protocol",
    "Trial",
    "load_protocol",
    "run_benchmark",
    "slice_time",
]
