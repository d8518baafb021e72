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
    # Once a large block has been freed, glibc reuses arrays' memory instead of mapping new pages.
    bytes(8 << 20)

    from wattsplit.cli import app

    app.main()
