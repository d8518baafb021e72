"""Giving up on work that hangs, such as a read from a stalled mount."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.readings import describe_seconds

T = TypeVar("T")

TIMEOUT_SECONDS = 900  # for one meter, or one file of a data set


def in_time(work: Callable[[], T], seconds: int = TIMEOUT_SECONDS) -> T:
    """Return what `work` does, unless it takes too long. It cannot be stopped, so it must not
    write any result itself. An executor would not do: its threads keep a process from ending.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=wording.carried(run), daemon=True).start()
    if not wait([future], seconds).done:
        raise WattsplitError(
            f"it was not done after {describe_seconds(seconds)}. "
            "Check that its store answers, or give a shorter period."
        )
    return future.result()
