import socket
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest
import uvicorn

import wattsplit
from wattsplit.web.access import Access
from wattsplit.web.app import create_app
from wattsplit.web.job import Defaults
from wattsplit.web.jobs import Jobs


@pytest.fixture(scope="session")
def mains():
    """Four days at a minute in Berlin, over the clock change: 200 W, and 2 kW from 18 to 21 h."""
    time = pd.date_range("2024-03-29", "2024-04-02", freq="min", tz="Europe/Berlin", name="time")
    return pd.Series(200.0 + 2000 * np.isin(time.hour, (18, 19, 20)), time, name="mains")[:-1]


@pytest.fixture(scope="session")
def kiln_model(rule_model):
    def make(name="kiln", before=lambda: None):
        def rule(inputs):
            before()
            return [2000.0 * (inputs[0] > 1000)]

        return rule_model(rule, {name: "load"}, step=60)

    return make


@contextmanager
def running(model, access, upload_mb):
    with socket.create_server(("127.0.0.1", 0)) as listener, Jobs(Defaults(model)) as jobs:
        app = create_app(jobs, access, upload_mb)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=address, trust_env=False, verify=False, timeout=120) as http:
                http.jobs, http.address = jobs, address
                yield http
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve(kiln_model):
    """Start a real server on loopback, whatever its `access` is meant for, and give its client."""
    with ExitStack() as servers:
        yield lambda model=None, access=None, upload_mb=5: servers.enter_context(
            running(model or kiln_model(), access or Access(), upload_mb)
        )


@pytest.fixture
def quick_lesson(monkeypatch, rule_model):
    """Stand in for the slow lesson: the first marked appliance is whatever passes 1 kW.

    `marks` lists what each lesson was given. A lesson waits while `go` is clear.
    """
    lessons = SimpleNamespace(marks=[], go=threading.Event())
    lessons.go.set()

    def teach(meter, marks, model, progress):
        lessons.marks.append(marks)
        while not lessons.go.wait(0.02):
            progress(0.5)
        name = marks["appliance"][0]
        rule = rule_model(lambda x: [2000.0 * (x[0] > 1000)], {name: "load"}, step=60)

        class Taught(wattsplit.Model):
            def save(self, path):
                path.write_text(name)

        return Taught(rule.card, rule.networks)

    monkeypatch.setattr("wattsplit.api.teach", teach)
    return lessons
