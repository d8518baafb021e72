"""The command line. Commands import their libraries when they run, so that --help is instant."""

import atexit
import gc
import os

__all__ = ["main"]


def main() -> None:
    """Run the program, without the searches that would slow its start and its end."""
    gc.disable()  # until a command has imported its libraries
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would read every package's files

    from wattsplit.cli import app

    app.main()
