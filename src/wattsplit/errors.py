"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class WattsplitError(ValueError):
    """Bad input. The message is one line that gives the cause and the fix."""


@contextmanager
def needs_extra(extra: str, job: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise WattsplitError(
            f"{job} needs {error.name}, which is not installed. "
            f'In the wattsplit folder, type: pip install ".[{extra}]"'
        ) from error
