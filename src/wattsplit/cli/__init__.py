"""The command line. Commands import their libraries when they run, so that --help is instant."""

import atexit
import gc
import os
import sys

__all__ = ["main"]

BRIEF = "split", "check", "compare", "what-if", "name"  # most of their time is their imports


def main() -> None:
    """Run the program, without the searches that would slow its start and its end."""
    done = False

    @atexit.register  # before any library's own, and so it runs after them
    def leave() -> None:
        gc.freeze()
        if done:  # all its output is flushed, and unloading the libraries would add a twentieth
            os._exit(0)

    gc.disable()  # until a command has imported its libraries
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would read every package's files
    # Once a large block has been freed, glibc reuses arrays' memory instead of mapping new pages.
    bytes(8 << 20)

    from wattsplit.cli import app

    try:
        app.main()
    except SystemExit as end:
        done = not end.code and any(word in BRIEF for word in sys.argv[1:2])
        raise
