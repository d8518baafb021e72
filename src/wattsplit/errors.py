"""The one error that users are meant to see."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class WattsplitError(ValueError):
    """Bad input. The message is one line that gives the cause and the fix.

    It is a `ValueError`. In Python, the fix names arguments, where the command names its flags.
    """

    @property
    def cause(self) -> str:
        """The message's first sentence, without its full stop."""
        return re.split(r"\. (?=[A-Z])", str(self))[0].removesuffix(".")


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
