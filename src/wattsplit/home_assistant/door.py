"""`read`, which takes Home Assistant's address wherever it takes a file."""

import os
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from wattsplit import formats, wording
from wattsplit.errors import WattsplitError
from wattsplit.formats import Source
from wattsplit.readings import Readings

Reader = TypeVar("Reader", bound=Callable[..., Readings])
_ADDRESS = re.compile(r"(?is)(https?)://?([^/]*)/?(.*)")  # as a path, it loses a slash


def _with_addresses(read_file: Reader) -> Reader:
    @wraps(read_file, assigned=("__name__", "__qualname__", "__annotations__"))
    def read(source: Source, *more: Any, **options: Any) -> Readings:
        one = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
        text = os.fspath(one).replace("\\", "/") if isinstance(one, str | os.PathLike) else ""
        if match := _ADDRESS.fullmatch(text):
            source = _read_address(match[1], match[2], match[3], options)
        return read_file(source, *more, **options)

    read.__doc__ = f"""{(read_file.__doc__ or "").rstrip()}

    An address such as `"http://homeassistant.local:8123"` gives the meters of that Home Assistant's
    Energy dashboard, or the sensors that `column` names. Its token must be in WATTSPLIT_HA_TOKEN.
    """
    return cast(Reader, read)


def _read_address(scheme: str, host: str, page: str, options: dict[str, Any]) -> Readings:
    from wattsplit.home_assistant.connection import Server
    from wattsplit.home_assistant.folder import Folder
    from wattsplit.home_assistant.readings import read_meter

    if page:  # perhaps a file on some other server, which must not be sent the token
        raise WattsplitError(
            "wattsplit downloads no files. Save it first; or, for Home Assistant, give only "
            "its host and port: http://homeassistant.local:8123."
        )
    if unused := [
        name for name, value in options.items() if value and name not in ("column", "tz")
    ]:
        fix = wording.leave_out(unused[0])
        raise WattsplitError(f"Home Assistant says how its meters are read. {fix}.")
    server, sensors = Server.at(f"{scheme}://{host}"), (options.get("column") or "").split("+")
    with wording.renamed(sensor="column", ca_file="SSL_CERT_FILE"):
        return read_meter(server, Folder.of(server), [name.strip() for name in sensors if name])[0]


read = _with_addresses(formats.read)
