"""Splitting a meter as it is read. `Stream` needs no broker; the other modules put it on MQTT."""

from wattsplit.live.stream import Stream

__all__ = ["Stream"]
