"""The app's files against the rules at developers.home-assistant.io/docs/apps, and its guard."""

import asyncio
import json
import re
import runpy
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
import typer
import yaml

from wattsplit import WattsplitError, __version__
from wattsplit.cli.app import app
from wattsplit.web.access import Access, Ingress
from wattsplit.web.app import create_app
from wattsplit.web.job import Defaults
from wattsplit.web.jobs import Jobs

ROOT = Path(__file__).parents[2]
CONFIG = yaml.safe_load((ROOT / "config.yaml").read_text())
START = runpy.run_path(str(ROOT / "deploy" / "start_app.py"))
REQUIRED = {"name": str, "version": str, "slug": str, "description": str, "arch": list}
OPTIONAL = {"homeassistant_api": bool, "ingress": bool, "ingress_port": int, "options": dict}
OPTIONAL |= {"ingress_stream": bool, "panel_icon": str, "schema": dict}
PROXY = "127.0.0.2"
INGRESS = {"x-forwarded-host": "ha.example:8123", "x-ingress-path": "/api/hassio_ingress/x"}


def test_the_configuration_has_the_documented_keys_and_types():
    assert REQUIRED.keys() <= CONFIG.keys()
    assert {key: type(value) for key, value in CONFIG.items()} == REQUIRED | OPTIONAL
    assert set(CONFIG["arch"]) <= {"aarch64", "amd64"}
    assert re.fullmatch(r"[-_.A-Za-z0-9]+", CONFIG["slug"])
    assert CONFIG["version"] == __version__
    assert (CONFIG["ingress_port"], CONFIG["homeassistant_api"]) == (START["PORT"], True)
    for name, kind in CONFIG["schema"].items():
        listed = isinstance(kind, list)
        rule = re.fullmatch(r"(str|bool|float)(\(\d*,\d*\))?(\?)?", kind[0] if listed else kind)
        default = CONFIG["options"].get(name)
        assert type(default).__name__ == ("NoneType" if rule[3] else "list" if listed else rule[1])
    assert CONFIG["options"].keys() <= CONFIG["schema"].keys()
    assert yaml.safe_load((ROOT / "repository.yaml").read_text()).keys() == {"name"}


def test_the_image_is_given_every_file_that_it_copies():
    lines = [shlex.split(line, True) for line in (ROOT / "Dockerfile").read_text().splitlines()]
    copied = {p for w in lines if w[:1] == ["COPY"] and "--from" not in w[1] for p in w[1:-1]}
    assert copied == set(re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text()))
    assert all((ROOT / path).exists() for path in copied)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {"dashboard": True, "page": 8099, "ingress": "172.30.32.2", "remove": False}),
        ({"add_to_dashboard": False, "price": 0.25}, {"dashboard": False, "price": 0.25}),
        ({"grid_sensors": ["--remove", "a b"]}, {"sensor": ["--remove", "a b"], "remove": False}),
        ({"remove_statistics": True}, {"remove": True}),
    ],
)
def test_each_option_reaches_the_command(tmp_path, changes, expected):
    (tmp_path / "options.json").write_text(json.dumps(CONFIG["options"] | changes))
    name, *options = START["arguments"](tmp_path)
    given = typer.main.get_command(app).commands[name].make_context(name, options).params
    assert {key: given[key] for key in expected} == expected


def answer(access, caller, method="GET", host="ha.example:8123", **headers):
    """Ask the application directly, with no socket."""

    async def ask(jobs):
        transport = httpx.ASGITransport(create_app(jobs, access), client=(caller, 1))
        async with httpx.AsyncClient(transport=transport, base_url=f"http://{host}") as http:
            more = {name.replace("_", "-"): value for name, value in headers.items()}
            path = "/" if method == "GET" else "/api/tariffs/write"
            return await http.request(method, path, headers=INGRESS | more, json={"price": 1})

    with Jobs(Defaults(None)) as jobs, ThreadPoolExecutor(1) as pool:  # a browser has this loop
        return pool.submit(asyncio.run, ask(jobs)).result()


def test_ingress_answers_only_its_proxy_and_no_other_site():
    behind = Ingress.behind(PROXY)
    assert answer(behind, PROXY).headers["content-security-policy"] == "frame-ancestors 'self'"
    assert answer(behind, PROXY, "POST", origin="http://ha.example:8123").status_code == 200
    seen = {"origin": "https://outside.example", "sec_fetch_site": "same-origin"}
    assert answer(behind, PROXY, "POST", **seen).status_code == 200
    assert answer(behind, PROXY, "POST", origin="http://other.example").status_code == 403
    assert answer(behind, PROXY, "POST", sec_fetch_site="cross-site").status_code == 403
    for caller in ("127.0.0.1", "127.0.0.3"):
        assert answer(behind, caller, host="localhost", x_forwarded_for=PROXY).status_code == 403
    with pytest.raises(WattsplitError, match="no IPv4 address"):
        Ingress.behind("supervisor")


def test_the_headers_of_ingress_open_nothing_on_the_usual_page():
    assert answer(Access(), PROXY).status_code == 403
    assert answer(Access.of("127.0.0.1", ["ha.example"]), PROXY).status_code == 401
    local = answer(Access(), "127.0.0.1", "POST", "localhost", origin="http://ha.example:8123")
    assert local.status_code == 403
    assert local.headers["content-security-policy"] == "frame-ancestors 'none'"
