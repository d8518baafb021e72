"""What can go wrong before a login, against servers of the tests' own on loopback."""

import json
import logging
import socket
import ssl
import threading
from contextlib import ExitStack

import pytest
import trustme
from websockets.sync.server import serve

import wattsplit
from wattsplit import WattsplitError
from wattsplit.home_assistant.connection import Server

TOKEN = "a-token-that-must-stay-secret"


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("WATTSPLIT_HA_TOKEN", f" {TOKEN}\n")


@pytest.fixture
def listen():
    """Start a server that greets as Home Assistant does. Give its port, and what it has heard."""
    with ExitStack() as servers:

        def start(greeting='{"type": "auth_required"}', **options):
            heard = []

            def talk(websocket):
                websocket.send(greeting)
                for message in websocket:
                    heard.append(json.loads(message))
                    websocket.send('{"type": "auth_ok"}')

            quiet = logging.Logger("server", logging.CRITICAL)
            server = servers.enter_context(serve(talk, "127.0.0.1", 0, logger=quiet, **options))
            threading.Thread(target=server.serve_forever, daemon=True).start()
            return server.socket.getsockname()[1], heard

        yield start


def refusal(address, *more):
    with pytest.raises(WattsplitError) as error, Server.at(address, *more).connected():
        pass
    assert TOKEN not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize(
    "address",
    [
        "",
        "127.0.0.1:8123",
        "ftp://127.0.0.1:21",
        "http://",
        "http://[::1",
        "http://127.0.0.1:x",
        f"http://me:{TOKEN}@127.0.0.1",
        TOKEN,
    ],
)
def test_a_bad_address_is_not_repeated(address):
    assert "cannot read Home Assistant's address" in refusal(address)


def test_a_missing_token(monkeypatch):
    monkeypatch.delenv("WATTSPLIT_HA_TOKEN")
    assert "WATTSPLIT_HA_TOKEN is not set" in refusal("http://127.0.0.1:1")


def test_a_wrong_address_is_one_line(cli, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = cli("home-assistant", "--url", address, "--state", tmp_path)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert line.startswith(f"error: cannot reach Home Assistant at {address}")


@pytest.mark.parametrize("greeting", ["hello", "[]", '{"type": "other"}'])
def test_another_kind_of_server_is_not_sent_the_token(listen, greeting):
    port, heard = listen(greeting)
    assert "does not answer as Home Assistant does" in refusal(f"http://127.0.0.1:{port}")
    assert "does not answer as Home Assistant does" in refusal(f"https://127.0.0.1:{port}")
    assert heard == []


def test_a_redirect_is_not_followed(listen):
    target, heard = listen()

    def redirect(connection, request):
        response = connection.respond(307, "")
        response.headers["Location"] = f"ws://127.0.0.1:{target}/api/websocket"
        return response

    port, _ = listen(process_request=redirect)
    assert "does not answer as Home Assistant does" in refusal(f"http://127.0.0.1:{port}")
    assert heard == []


def test_the_token_goes_to_no_log_and_no_proxy(listen, caplog, monkeypatch):
    (port, heard), (proxy, _) = listen(), listen()
    for name in ("http_proxy", "https_proxy", "ws_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{proxy}")
    monkeypatch.setenv("no_proxy", "")
    server = Server.at(f"http://127.0.0.1:{port}")
    with caplog.at_level(logging.DEBUG), server.connected():
        assert heard == [{"type": "auth", "access_token": TOKEN}]
    assert "secret" not in caplog.text + repr(server) + str(server)


def test_tls_checks_the_authority_and_the_name(listen, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    port, heard = listen(ssl=context)
    assert "is not trusted" in refusal(f"https://localhost:{port}")
    assert "is not trusted" in refusal(f"https://127.0.0.1:{port}", ca_file)
    assert "is for TLS" in refusal(f"http://localhost:{port}", ca_file)
    assert heard == []
    with Server.at(f"https://localhost:{port}", ca_file).connected():
        assert len(heard) == 1


def test_a_link_to_a_file_is_not_taken_for_home_assistant(listen):
    port, heard = listen()
    with pytest.raises(WattsplitError, match="downloads no files"):
        wattsplit.read(f"http://127.0.0.1:{port}/meter.csv")
    with pytest.raises(WattsplitError, match="Leave out `unit`"):
        wattsplit.read(f"http://127.0.0.1:{port}", unit="kW")
    assert heard == []
