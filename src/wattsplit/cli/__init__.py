"""The command line. Commands import their libraries when they run, so that --help is instant."""

from wattsplit.cli.app import main

__all__ = ["main"]
