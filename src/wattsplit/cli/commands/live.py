"""`wattsplit live`."""

import logging
import os
import re
import signal
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wattsplit import wording
from wattsplit.cli.console import warn
from wattsplit.cli.options import HasNotOption, HasOption, ModelOption, SiteOption, names, number
from wattsplit.errors import WattsplitError

if TYPE_CHECKING:
    from wattsplit.readings import Readings


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(
        flag, metavar=metavar, help=text, parser=number if metavar == "SECONDS" else None
    )


def live(
    topic: Annotated[
        list[str], _option("--topic", "TOPIC", "Where the meter's power arrives. Several add up.")
    ],
    unit: Annotated[str, _option("--unit", "W|kW|MW", "The unit of that power.")],
    field: Annotated[
        list[str] | None,
        _option("--field", "PATH", "The power in a JSON message: ENERGY.Power. Several add up."),
    ] = None,
    export_topic: Annotated[
        list[str] | None, _option("--export-topic", "TOPIC", "Export, if it is reported apart.")
    ] = None,
    export_field: Annotated[
        list[str] | None, _option("--export-field", "PATH", "The same, in a JSON message.")
    ] = None,
    time_field: Annotated[
        str | None,
        _option("--time-field", "PATH", "The stamp in a JSON message. Default: time of arrival."),
    ] = None,
    tz: Annotated[
        str | None, _option("--tz", "ZONE", "The site's time zone, for stamps that name none.")
    ] = None,
    timeout: Annotated[
        float | None,
        _option("--timeout", "SECONDS", "How long a reading holds. Default: by the meter's pace."),
    ] = None,
    delay: Annotated[
        float, _option("--delay", "SECONDS", "Energy is final within this time. Less is coarser.")
    ] = 840,
    broker: Annotated[
        str, _option("--broker", "ADDRESS", "mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS.")
    ] = "mqtt://localhost",
    ca_file: Annotated[
        Path | None, _option("--ca-file", "FILE", "The authority behind the broker's certificate.")
    ] = None,
    password_file: Annotated[
        Path | None, _option("--password-file", "FILE", "A file whose first line is the password.")
    ] = None,
    name: Annotated[str, _option("--name", "NAME", "The site's name, in topics and ids.")] = "home",
    discovery_prefix: Annotated[
        str, _option("--discovery-prefix", "TOPIC", "As it is set in Home Assistant.")
    ] = "homeassistant",
    state: Annotated[
        Path | None,
        _option(
            "--state", "FILE", "Where the counters are kept. Default: in your settings folder."
        ),
    ] = None,
    history: Annotated[
        Path | None, _option("--history", "FILE", "Earlier readings, to know the site at once.")
    ] = None,
    history_unit: Annotated[
        str | None, _option("--history-unit", "UNIT", "The unit, if that file has none.")
    ] = None,
    model: ModelOption = None,
    has: HasOption = None,
    has_not: HasNotOption = None,
    site: SiteOption = None,
) -> None:
    """Split a meter on MQTT as it is read, into sensors for Home Assistant.

    The login comes from the variables WATTSPLIT_MQTT_USERNAME and WATTSPLIT_MQTT_PASSWORD.
    """
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # more would only take more memory
    from wattsplit.formats.options import Options
    from wattsplit.live import Stream
    from wattsplit.live.mqtt.connection import Broker, Connection
    from wattsplit.live.mqtt.discovery import Device
    from wattsplit.live.mqtt.messages import MeterTopics
    from wattsplit.live.mqtt.service import Service

    zone = Options.checked(tz=tz).zone
    exports = export_topic or (), export_field or ()
    topics = MeterTopics.of(topic, unit, field or (), *exports, time_field, zone)
    device = Device(name, discovery_prefix)
    connection = Connection(Broker.at(broker, ca_file, password_file), device)
    _show_log()
    with Stream(
        model,
        state=state or _default_state(device.id),
        history=history and read_history(history, history_unit, zone),
        has=names(has),
        has_not=names(has_not),
        site=site,
        phases=len(topics.phases),
        timeout=timeout,
        delay=delay,
        tz=zone,
    ) as stream:
        signals: list[int] = []
        for stop in (signal.SIGINT, signal.SIGTERM):  # stop between two readings, not in one
            signal.signal(stop, lambda stop, frame: signals.append(stop))
        Service(stream, topics, connection).run(lambda: bool(signals))


def read_history(path: Path, unit: str | None, zone: tzinfo | None) -> "Readings":
    """The reader's advice names the options of `split`. Here they differ, or are missing."""
    from wattsplit.home_assistant.door import read

    try:
        with wording.renamed(unit="history_unit"):
            return read(path, unit=unit, tz=zone)
    except WattsplitError as error:
        if not re.search(r"--(?!history-unit|tz)[a-z]", str(error)):
            raise
        raise WattsplitError(
            f"{error} Do so in `wattsplit split FILE -o history.parquet`, and give that file."
        ) from error


def _default_state(device_id: str) -> Path:
    folder = Path(typer.get_app_dir("wattsplit"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WattsplitError(f"cannot make {folder}: {error.strerror}. Give --state.") from error
    return folder / f"{device_id}.state"


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def _show_log() -> None:
    logger = logging.getLogger("wattsplit.live")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Terminal())
