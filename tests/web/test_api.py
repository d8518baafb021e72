import csv
import io
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
import pandas as pd
import pytest

from wattsplit import WattsplitError, load_model
from wattsplit.web import limits
from wattsplit.web.access import Access
from wattsplit.web.job import Defaults
from wattsplit.web.jobs import Jobs

TOKEN = "0123456789abcdef"


def upload(http, content, name="meter.csv", wait=True, more=(), **fields):
    content = content.to_csv() if isinstance(content, pd.Series) else content
    files = [("file", (name, content)), *more]
    return http.post("/api/splits", params={"wait": wait}, files=files, data=fields)


def kept(http):
    return sorted(path.name for path in http.jobs.root.rglob("*") if path.is_file())


def test_one_request_gives_the_result_and_its_downloads(serve, mains):
    http = serve()
    answer = upload(http, mains, price=0.5)
    kiln = answer.json()["result"]["appliances"]["kiln"]
    assert (answer.status_code, kiln["kwh"], kiln["cost"]) == (200, 24, 12)
    place = answer.headers["location"]
    table = pd.read_parquet(io.BytesIO(http.get(f"{place}/table.parquet").content))
    assert table["kiln"].sum() / 60_000 == 24
    assert "connect-src" not in http.get(f"{place}/report.html").text[:2000]
    assert http.delete(place).status_code == 204
    assert (http.get(place).status_code, kept(http)) == (404, [])


def test_questions_are_asked_in_turn_and_answers_add_up(serve, mains):
    http = serve()
    day = (mains["2024-04-01"] / 1000).rename("value").tz_localize(None)
    answer = upload(http, day.to_csv(date_format="%d/%m/%Y %H:%M"))
    place, asked = answer.headers["location"], []
    while question := answer.json()["question"]:
        assert answer.status_code == 422
        assert http.get(f"{place}/table.csv").status_code == 409
        value = {"unit": "kW", "date_order": "dmy"}[question["option"]]
        asked.append(value in question["choices"] and "kWh in" in question["meanings"][value])
        answer = http.patch(f"{place}?wait=true", json={question["option"]: value})
    assert asked == [True, True]
    result = answer.json()["result"]
    assert (result["start"][:10], result["mains"]["kwh"]) == ("2024-04-01", 10.8)


def test_a_change_renews_the_downloads_and_a_failed_one_loses_nothing(serve, mains):
    http = serve()
    place = upload(http, mains).headers["location"]
    before = http.get(f"{place}/table.csv").text
    assert "no time zone" in http.patch(f"{place}?wait=true", json={"tz": "Mars"}).json()["error"]
    assert http.get(f"{place}/table.csv").text == before
    assert http.patch(f"{place}?wait=true", json={"has_not": ["kiln"]}).status_code == 200
    assert pd.read_csv(io.StringIO(http.get(f"{place}/table.csv").text))["kiln"].sum() == 0


def test_a_bad_upload_gets_the_terminals_message(serve, cli, tmp_path):
    content = b"PAR1 cut off"
    (tmp_path / "my meter.csv").write_bytes(content)
    answer = upload(serve(), content, "my meter.csv")
    terminal = cli("split", "my meter.csv", cwd=tmp_path).stderr
    assert (answer.status_code, f"error: {answer.json()['error']}\n") == (422, terminal)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"units": "kW"}, "units"),
        ({"price": "cheap"}, "price"),
        ({"price": "nan"}, "price"),
        ({"price": "-1"}, "the price is -1"),
        ({"more": [("tariff", ("t.toml", "price ="))]}, "t.toml, line 1"),
        ({"more": [("model", ("m.wattsplit", "junk"))]}, "m.wattsplit is damaged"),
    ],
)
def test_a_bad_request_gets_one_line(serve, mains, fields, cause):
    http = serve()
    answer = upload(http, mains[:200], **fields)
    assert answer.status_code == 422
    assert cause in answer.json()["error"]
    assert str(http.jobs.root) not in answer.text


def test_an_uploaded_tariff_opens_no_file_of_the_servers(serve, mains, tmp_path):
    (tmp_path / "prices.csv").write_text("time,price\n2024-03-29 00:00,1\n2024-03-29 01:00,1\n")
    tariff = f'zone = "UTC"\n[import.series]\nfile = "{(tmp_path / "prices.csv").as_posix()}"'
    http = serve()
    answer = upload(http, mains, more=[("tariff", ("t.toml", tariff))])
    assert ("second file" in answer.json()["error"], kept(http)) == (True, [])


@pytest.mark.parametrize(
    ("name", "stored"),
    [("../../m.csv", "m.csv"), ("C:\\a\\m.csv", "m.csv"), ("..", "upload"), ("é" * 300, "é" * 120)],
)
def test_a_files_name_cannot_leave_its_folder(serve, mains, name, stored):
    http = serve()
    assert upload(http, mains[:200], name).status_code == 200
    assert kept(http) == [stored]


def test_a_spreadsheet_takes_an_appliances_name_as_text(serve, mains, kiln_model):
    http = serve(kiln_model("=1+1"))
    table = http.get(upload(http, mains).headers["location"] + "/table.csv").text
    assert next(csv.reader(io.StringIO(table))) == ["time", "mains", "'=1+1", "other"]


def test_other_hosts_and_origins_are_refused(serve, mains):
    http = serve()
    port = http.base_url.port
    for headers in (
        {"Host": f"other.example:{port}"},
        {"Host": "localhost.other.example"},
        {"Host": "localhost@other.example"},
        {"Host": "192.0.2.1"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        files = {"file": ("m.csv", mains[:200].to_csv())}
        assert http.post("/api/splits", files=files, headers=headers).status_code == 403
        assert http.get("/", headers=headers).status_code == 403
    assert kept(http) == []
    own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
    assert http.get("/", headers=own).status_code == 200
    assert [http.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]
    assert "/api/splits/{id}/teach" in http.get("/openapi.json").json()["paths"]


@pytest.mark.parametrize(
    ("host", "names", "needed"),
    [
        ("127.0.0.1", (), False),
        ("::1", (), False),
        ("localhost", (), False),
        ("0.0.0.0", (), True),
        ("", (), True),
        ("192.0.2.1", (), True),
        ("127.0.0.1", ("pi.example",), True),
    ],
)
def test_whatever_others_can_reach_has_a_token(host, names, needed):
    assert (len(Access.of(host, names).token or "") >= 32) == needed


def test_a_weak_token_is_refused():
    with pytest.raises(WattsplitError, match="16 or more"):
        Access.of("0.0.0.0", token="secret")


def test_the_token_is_needed_everywhere(serve, mains):
    http = serve(access=Access.of("0.0.0.0", ["pi.example"], TOKEN))
    for path in ("/", "/?token=wrong", "/?token=é", "/openapi.json", "/api/splits/x"):
        assert http.get(path).status_code == 401
    assert upload(http, mains[:200]).status_code == 401
    for host, status in (("pi.example", 200), ("192.0.2.1:80", 200), ("other.example", 403)):
        headers = {"Authorization": f"Bearer {TOKEN}", "Host": host}
        assert http.get("/", headers=headers).status_code == status
    signed_in = http.get(f"/?token={TOKEN}")
    assert signed_in.headers["location"] == "/"
    assert "HttpOnly" in signed_in.headers["set-cookie"]
    assert upload(http, mains[:200]).status_code == 200


@pytest.mark.parametrize("length", [b"Content-Length: 9999999999", b"Transfer-Encoding: chunked"])
def test_a_large_upload_is_refused_before_it_ends(serve, length):
    http = serve(upload_mb=1)
    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="m.csv"\r\n\r\n'
    part += b"0" * (1 << 20)
    with socket.create_connection(("127.0.0.1", http.base_url.port), timeout=20) as connection:
        head = b"POST /api/splits HTTP/1.1\r\nHost: localhost\r\n%s\r\n" % length
        connection.sendall(head + b"Content-Type: multipart/form-data; boundary=b\r\n\r\n")
        if b"chunked" in length:
            connection.sendall(b"%x\r\n%s\r\n" % (len(part), part))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert kept(http) == []
    assert http.patch("/api/splits/x", json={"unit": "W" * (1 << 20)}).status_code == 413


def test_stalled_uploads_are_bounded_and_then_dropped(serve, mains, monkeypatch):
    monkeypatch.setattr(limits, "UPLOADS_AT_ONCE", 1)
    monkeypatch.setattr(limits, "SILENT_SECONDS", 2)
    http = serve()
    with socket.create_connection(("127.0.0.1", http.base_url.port), timeout=20) as connection:
        connection.sendall(
            b"POST /api/splits HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n"
            b"Expect: 100-continue\r\nContent-Type: multipart/form-data; boundary=b\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        assert http.post("/api/splits").status_code == 429
        assert connection.recv(100).startswith(b"HTTP/1.1 408")
    assert upload(http, mains[:200]).status_code == 200


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_a_lesson_that_cannot_be_taught_says_why_and_keeps_the_report(serve, mains, zone):
    http = serve()
    place = upload(http, mains if zone else mains.tz_localize(None)).headers["location"]
    marks = [{"appliance": "kiln", "start": "2030-01-01T10:00", "end": "2030-01-01T11:00"}]
    if zone:  # an offset on another mark must not move the first one off the site's clock
        marks += [{"appliance": "kiln", "start": "2024-04-01T16:00Z", "end": "2024-04-01T19:00Z"}]
    answer = http.post(f"{place}/teach?wait=true", json={"marks": marks})
    assert answer.status_code == 422
    assert "2030-01-01 10:00" in answer.json()["error"]
    assert http.get(f"{place}/report.html").status_code == 200


def test_splits_are_bounded_and_swept(serve, mains, kiln_model, monkeypatch):
    monkeypatch.setattr(limits, "SPLITS", 2)
    go = threading.Event()
    http = serve(kiln_model(before=lambda: go.wait(20)))
    answers = [upload(http, mains[:200], f"{n}.csv", wait=False) for n in range(3)]
    assert [answer.status_code for answer in answers] == [202, 202, 429]
    assert http.patch(answers[0].headers["location"], json={}).status_code == 409
    go.set()
    while http.get(answers[1].headers["location"]).json()["state"] != "done":
        go.wait(0.01)
    assert upload(http, mains[:200], "3.csv").status_code == 200
    assert kept(http) == ["1.csv", "3.csv"]
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0)
    http.jobs.sweep()
    assert kept(http) == []


@contextmanager
def the_command(folder, mains, stop):
    """Start the program, upload a meter, and at the end stop it with a signal."""

    def default_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    process = subprocess.Popen(
        [sys.executable, "-m", "wattsplit", "serve", "--port", "0", "--price", "0,5"],
        env=os.environ | {"TMPDIR": str(folder), "WATTSPLIT_TOKEN": ""},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=default_signals,
    )
    try:
        address = process.stdout.readline().split()[-1]
        assert address.startswith("http://127.0.0.1:")
        with httpx.Client(base_url=address, trust_env=False, timeout=120) as http:
            assert json.loads(upload(http, mains).text)["result"]["bill"]["total"] == 21.5
        yield
    finally:
        process.send_signal(stop)
        errors = process.communicate(timeout=60)[1]
    assert "Traceback" not in errors


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_the_command_serves_and_leaves_nothing_when_stopped(tmp_path, mains, stop):
    with the_command(tmp_path, mains, stop):
        assert list(tmp_path.rglob("meter.csv"))
    assert list(tmp_path.glob("wattsplit*")) == []


def test_a_start_clears_a_killed_servers_uploads_and_no_others(tmp_path, mains, monkeypatch):
    def uploads_after_a_start():
        with Jobs(Defaults()):
            return len(list(tmp_path.rglob("meter.csv")))

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with the_command(tmp_path, mains, signal.SIGKILL):
        assert uploads_after_a_start() == 1
    assert list(tmp_path.rglob("meter.csv"))
    assert uploads_after_a_start() == 0
    assert list(tmp_path.glob("wattsplit*")) == []


def test_a_decimal_comma_is_read_in_a_form_and_in_json(serve, mains):
    http = serve()
    first = upload(http, mains, price="0,5").json()
    changes = {"price": "0,25", "multiplier": "1,6"}
    second = http.patch(f"/api/splits/{first['id']}?wait=true", json=changes).json()
    assert [status["result"]["bill"]["total"] for status in (first, second)] == [21.5, 17.2]
    assert upload(http, mains, multiplier="1,200").json()["error"].endswith("that you mean.")


def test_a_port_in_use_gets_one_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("serve", "--port", taken.getsockname()[1], timeout=120)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, "another --port" in line) == (1, True)


def test_stamps_can_be_said_to_end_their_intervals(serve, mains):
    http = serve()
    place = upload(http, mains).headers["location"]
    answer = http.patch(f"{place}?wait=true", json={"stamps": "end"})
    assert answer.json()["result"]["start"][:16] == "2024-03-28T23:59"


def test_typed_prices_follow_tariff_files_unless_they_are_put_first(serve, mains):
    http = serve()
    file = ("tariff", ("t.toml", "[import]\nprice = 1.0".encode("utf-16")))
    answer = upload(http, mains, more=[file], price=0.5, daily_charge=2)
    assert answer.json()["result"]["bill"]["total"] == 43
    answer = http.patch(answer.headers["location"] + "?wait=true", json={"price_first": True})
    assert answer.json()["result"]["bill"]["total"] == 29.5


@pytest.mark.parametrize("zone", ["UTC", None])
def test_night_hours_are_on_the_sites_clock_which_is_asked_for_if_need_be(serve, mains, zone):
    http = serve()
    day = mains["2024-04-01"].tz_convert(zone) if zone else mains["2024-04-01"].tz_localize(None)
    answer = upload(http, day, price=1, night_price=0, night_hours="19:00-07:00")
    if zone:
        assert answer.json()["question"]["option"] == "tz"
        answer = http.patch(answer.headers["location"] + "?wait=true", json={"tz": "Europe/Berlin"})
    bill = answer.json()["result"]["bill"]
    assert bill["total"] == 4.4
    assert "UTC" not in json.dumps(bill)


@pytest.mark.parametrize("own_zone", [True, False])
def test_marks_stay_on_their_readings_when_the_zone_changes(serve, mains, own_zone):
    http = serve()
    answer = upload(http, mains if own_zone else mains.tz_localize(None), tz="Europe/Berlin")
    place, job = answer.headers["location"], http.jobs.get(answer.json()["id"])
    marks = [{"appliance": "", "start": "2024-04-01T16:00Z", "end": "2024-04-01T19:00Z"}]
    http.put(f"{place}/marks", json={"marks": marks}).raise_for_status()
    assert "name the appliance" in http.post(f"{place}/teach", json={"marks": marks}).text
    for tz in ("Asia/Tokyo", None):
        http.patch(f"{place}?wait=true", json={"tz": tz}).raise_for_status()
        (mark,) = job.marks
        assert job.report.split["kiln"][mark.start : mark.end][:-1].tolist() == [2000] * 180


def test_a_lesson_overrules_what_was_said_of_its_appliances(serve, mains, quick_lesson):
    http = serve()
    place = upload(http, mains, has_not="kiln").headers["location"]
    for name in ("kiln", "press"):
        marks = [{"appliance": name, "start": "2024-04-01T18:00", "end": "2024-04-01T21:00"}]
        answer = http.post(f"{place}/teach?wait=true", json={"marks": marks})
        assert answer.json()["result"]["appliances"][name]["kwh"] == 24
        http.patch(f"{place}?wait=true", json={"has": [name]}).raise_for_status()


def test_waiting_work_is_cancelled_at_once_and_the_report_stays(serve, mains, quick_lesson):
    http = serve()
    first, second = (upload(http, mains[:2000]).headers["location"] for _ in range(2))
    quick_lesson.go.clear()
    marks = [{"appliance": "press", "start": "2024-03-29T18:00", "end": "2024-03-29T21:00"}]
    http.post(f"{first}/teach", json={"marks": marks})
    http.patch(second, json={"price": 1})
    assert "data-busy" in http.get(second.removeprefix("/api")).text
    http.post(f"{second}/cancel")
    assert "cancelled" in http.get(second).json()["error"]
    assert http.get(f"{second}/table.csv").status_code == 200


def test_a_saving_and_solar_panels_take_their_files(serve, rule_model):
    time = pd.date_range("2024-01-01", "2024-04-30 23:00", freq="h", tz="UTC", name="time")
    watts = pd.Series(1000.0 - 500 * (time.month == 4), time, name="mains")
    http = serve(rule_model(lambda x: [x[0] / 2], {"kiln": "load"}, step=3600))
    place = upload(http, watts, price=1).headers["location"]
    http.put(f"{place}/files/weather", files={"file": ("junk.csv", "junk")})
    answer = http.patch(f"{place}?wait=true", json={"change": "2024-04-01"})
    assert answer.json()["error"].startswith("junk.csv")
    http.delete(f"{place}/files/weather")
    sun = pd.Series(400.0 * time.hour.isin(range(10, 15)), time, name="solar [W]")
    http.put(f"{place}/files/production", files={"file": ("sun.csv", sun.to_csv())})
    asked = {"change": "2024-04-01", "solar": 0.5}
    result = http.patch(f"{place}?wait=true", json=asked).json()["result"]
    assert result["savings"]["saved_kwh"] == pytest.approx(500 * 24 * 30 / 1000)
    assert result["what_if"]["saving"] == 2 * 121
    assert kept(http) == ["meter.csv", "sun.csv"]


def test_the_site_is_what_the_owner_says_and_only_their_word_rules_out(serve, mains):
    http = serve(load_model())
    answer = upload(http, mains.resample("h").mean(), opening_hours="08:00-18:00")
    assert answer.json()["result"]["site"] == "business"
    place = answer.headers["location"]
    answer = http.patch(f"{place}?wait=true", json={"site": "home", "has": ["heat_pump"]})
    assert answer.json()["result"]["site"] == "home"
    assert "Ruled out by you" not in http.get(f"{place}/report.html").text
