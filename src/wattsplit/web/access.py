"""Who may use the server: which host names, which origins, and with what token."""

import ipaddress
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from starlette.exceptions import HTTPException
from starlette.requests import Request

from wattsplit.errors import WattsplitError

COOKIE = "wattsplit_token"
_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::\d{1,5})?")


@dataclass(frozen=True, repr=False)
class Access:
    """The rules for one server. Without a token it answers to loopback's own names only."""

    token: str | None = None
    names: frozenset[str] = frozenset()
    framers: ClassVar[str] = "'none'"  # who may show the page inside their own

    @classmethod
    def of(cls, host: str, names: Sequence[str] = (), token: str | None = None) -> "Access":
        """Return the rules for listening on `host`. Wherever others can reach it, it has a token.

        A further name means a proxy or a network, so that takes a token too.
        """
        if token is not None and not re.fullmatch(r"[A-Za-z0-9._~-]{16,}", token):
            raise WattsplitError(
                "WATTSPLIT_TOKEN is too weak, or has odd characters. Give 16 or more letters "
                "and digits, or unset it to get a random one."
            )
        for name in names:
            if not (match := _HOST.fullmatch(name.lower())) or match["name"] != name.lower():
                raise WattsplitError(f'"{name}" is no host name. Give one such as pi.local.')
        if token is None and (names or not _is_loopback(host.lower())):
            token = secrets.token_urlsafe(24)
        return cls(token, frozenset(name.lower() for name in (host, *names)))

    def check_source(self, request: Request) -> None:
        """Refuse what another web site could make a browser send, by DNS rebinding or directly."""
        host = request.headers.get("host", "").lower()
        name = (match["v6"] or match["name"]) if (match := _HOST.fullmatch(host)) else ""
        reachable = self.token and (name in self.names or _address(name))
        if not (_is_loopback(name) or reachable):
            raise HTTPException(
                403,
                "this server does not answer to that host name. Use the address that it printed, "
                "or start it with --allow-host NAME.",
            )
        _check_site(request, host)

    def check_token(self, request: Request) -> None:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = bearer.strip() if scheme.lower() == "bearer" else request.cookies.get(COOKIE, "")
        if self.token and not self.is_token(given):
            raise HTTPException(
                401,
                "this server needs its token. Open the whole address that it printed, "
                "or send the header Authorization: Bearer TOKEN.",
                {"WWW-Authenticate": "Bearer"},
            )

    def is_token(self, given: str) -> bool:
        token = (self.token or "").encode()
        return bool(token) and secrets.compare_digest(given.encode(errors="replace"), token)


@dataclass(frozen=True, repr=False)
class Ingress(Access):
    """The rules behind Home Assistant's proxy, which has checked the login. Only it is answered."""

    proxy: str = ""  # its address
    framers: ClassVar[str] = "'self'"

    @classmethod
    def behind(cls, proxy: str) -> "Ingress":
        if not isinstance(_address(proxy), ipaddress.IPv4Address):
            raise WattsplitError(f'"{proxy}" is no IPv4 address. Give that of the proxy.')
        return cls(proxy=proxy)

    @property
    def host(self) -> str:
        """Where to listen."""
        return "127.0.0.1" if _is_loopback(self.proxy) else "0.0.0.0"

    def check_source(self, request: Request) -> None:
        if not request.client or request.client.host != self.proxy:
            raise HTTPException(403, "this page opens only from within Home Assistant.")
        # A further proxy may have changed the host, so the browser's own word comes first.
        if request.headers.get("sec-fetch-site") != "same-origin":
            _check_site(request, request.headers.get("x-forwarded-host", "").lower())


def _check_site(request: Request, host: str) -> None:
    origin = request.headers.get("origin")
    site = request.headers.get("sec-fetch-site", "none")
    follows_link = (request.method, request.headers.get("sec-fetch-mode")) == (
        "GET",
        "navigate",
    )
    foreign = origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")
    if foreign or not (site in ("none", "same-origin") or follows_link):
        raise HTTPException(403, "requests from other web sites are refused.")


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    return name == "localhost" or bool((address := _address(name)) and address.is_loopback)
