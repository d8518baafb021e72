"""The command line. Commands import their libraries when they run, so that --help is instant."""

import atexit
import gc

from wattsplit.cli import app

__all__ = ["main"]


def main() -> None:
    """Run the program, and spare its end the search for cycles among all of pandas's objects."""
    atexit.register(gc.freeze)
    app.main()
