import os
import runpy
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def instance(tmp_path_factory):
    """A real Home Assistant. All tests that need it are in one file, so that they share one."""
    own = runpy.run_path(str(HERE / "instance.py"))
    if not own["PYTHON"].exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "Home Assistant is not installed: run `make home-assistant`"
        )
    server = own["HomeAssistant"](tmp_path_factory.mktemp("home-assistant"))
    server.start()
    yield server
    server.stop()


@pytest.fixture
def ha(instance, tmp_path, monkeypatch):
    """That Home Assistant in London, with no statistics and an empty dashboard."""
    instance.clear(instance.ids())
    instance.call("energy/save_prefs", energy_sources=[], device_consumption=[])
    instance.act("place", time_zone="Europe/London", currency="GBP")
    monkeypatch.setenv("WATTSPLIT_HA_TOKEN", instance.token)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return instance


@pytest.fixture
def ingress():
    """Stand in for the Supervisor: show a port's pages in a frame, below a path of their own."""
    prefix, ports = "/api/hassio_ingress/token", []

    class Handler(BaseHTTPRequestHandler):
        def pass_on(self):
            status, headers = 200, [("Content-Type", "text/html")]
            body = f'<iframe src="{prefix}/" width="1050" height="850"></iframe>'.encode()
            if self.path.startswith(f"{prefix}/"):
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                given = {**self.headers, "X-Forwarded-Host": self.headers["Host"]}
                with closing(HTTPConnection("127.0.0.1", ports[0])) as app:
                    app.request(self.command, self.path.removeprefix(prefix), sent, given)
                    answer = app.getresponse()
                    status, headers, body = answer.status, answer.getheaders(), answer.read()
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PATCH = do_DELETE = pass_on

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield lambda port: ports.append(port) or f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()
