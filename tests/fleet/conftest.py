"""A real scheduler with two worker processes, and an S3 server, all on loopback."""

import os
import socket
from functools import partial

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("distributed")


@pytest.fixture(scope="session")
def s3_settings():
    """Settings under which no library looks for credentials, or for any other host."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{probe.getsockname()[1]}"
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


@pytest.fixture(scope="session")
def scheduler(s3_settings):
    """The address of a scheduler that gives a task up at its first death: new workers are slow."""
    import dask.config

    from wattsplit.fleet.cluster import local_cluster

    before = dict(os.environ)
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        local_cluster(2, env=s3_settings) as address,
    ):
        yield address
    os.environ.clear()  # Dask sets its workers' thread limits in this process too
    os.environ.update(before)


@pytest.fixture(scope="session")
def model(rule_model):
    """Whatever is above 2 kW is a car, and whatever is below zero is solar."""

    def rule(inputs):
        return [(inputs[0] - 2000).clip(min=0), inputs[0].clip(max=0)]

    return rule_model(rule, {"ev": "load", "solar": "generation"}, step=900, max_step=3600)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(scheduler, model, source, out):
    """Split `source` into `out` on the cluster."""
    from wattsplit.fleet import split_fleet

    defaults = {"source": source, "out": out, "model": model}
    return partial(split_fleet, **defaults, scheduler=scheduler)


@pytest.fixture(scope="session")
def home():
    """Make three days of a home, in the own layout, with a car that charges at 18:00."""

    def make(seed, step="30min", zone="Europe/London", start="2024-01-08", days=3):
        size = pd.Timedelta(days=days) // pd.Timedelta(step)
        time = pd.date_range(start, periods=size, freq=step, tz=zone)
        watts = np.random.default_rng(seed).integers(200, 900, size) + 7000.0 * (time.hour == 18)
        return pd.DataFrame({"time": time, "mains": watts})

    return make


@pytest.fixture(scope="session")
def kwh_of():
    """Return each meter's energy by the summary, once the watts are seen to agree with it."""

    def read(out):
        summary = pd.read_parquet(f"{out}/summary.parquet")
        assert not summary.duplicated(["meter", "appliance"]).any()
        kwh = summary.groupby("meter")["kwh"].sum().to_dict()
        watts = pd.read_parquet(f"{out}/watts", columns=["meter", "mains"])
        hours = pd.read_parquet(f"{out}/meters.parquet").set_index("meter")["step_seconds"] / 3600
        assert (watts.groupby("meter")["mains"].sum() * hours / 1000).to_dict() == pytest.approx(
            kwh, rel=1e-5
        )
        return pytest.approx(kwh, rel=1e-5)

    return read


@pytest.fixture(scope="session")
def failed_in():
    return lambda out: pd.read_csv(f"{out}/failed.csv", dtype=str, keep_default_na=False)
