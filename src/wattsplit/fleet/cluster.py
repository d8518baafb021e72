"""Running batches on Dask: a few at a time, in order, and past workers that die."""

import logging
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster, Security, wait

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.fleet.store import describe

Item = TypeVar("Item")
T = TypeVar("T")

CONNECT_SECONDS = 10
NO_WORKERS_SECONDS = 60
_AHEAD = 3  # batches under way for each thread
_AGAIN = "Run the same command again: what is done is kept."
_LEAVE_CTRL_C_TO_THE_DRIVER = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"
_LOCAL = {
    # Else a worker that happens to be restarting 15 s after an earlier death is given up for good.
    "distributed.deploy.lost-worker-timeout": "365d",
    # A worker that is short of memory holds nothing to spill, so it would pause for ever.
    "distributed.worker.memory.pause": False,
    # Dask has every freed array handed back to the system, which slows a split by half.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 256 << 20,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 32 << 20,
    # Their web pages would be open to every user of the machine.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # These serve the dashboard, and interrupt the work.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "500ms",
}


@dataclass(frozen=True)
class Cluster:
    client: Any

    @property
    def threads(self) -> int:
        """How many tasks the workers can run at once just now."""
        with _one_line():
            return sum(self.client.nthreads().values())

    def run(
        self,
        task: Callable[[Sequence[Item]], T],
        batches: Iterable[Sequence[Item]],
        crashed: Callable[[Item], T],
    ) -> Iterator[T]:
        """Yield each batch's result. `crashed` gives that of an item which kills its workers.

        Dask runs a batch again when its worker dies, and gives up after a few deaths. It may then
        blame a batch that only waited there, so the items are tried one by one, and alone.
        """
        waiting = iter(batches)
        running: deque[tuple[Sequence[Item], Future[Any]]] = deque()
        while True:
            room = _AHEAD * max(1, self.threads)
            while len(running) < room and (batch := next(waiting, None)) is not None:
                running.append((batch, self._submit(task, batch)))
            if not running:
                return
            batch, future = running.popleft()
            try:
                yield self._result(future)
            except KilledWorker:
                self._wait([other for _, other in running])
                for item in batch:
                    try:
                        yield self._result(self._submit(task, [item]))
                    except KilledWorker:
                        yield crashed(item)

    def _submit(self, task: Callable[..., Any], batch: Sequence[Any]) -> "Future[Any]":
        with _one_line():
            # One callable, so that Dask does not search the batch for keys and tasks.
            return self.client.submit(partial(wording.carried(task), batch), pure=False)

    def _result(self, future: "Future[Any]") -> Any:
        with _one_line():
            while True:
                self._wait([future])
                try:
                    return future.result(timeout=NO_WORKERS_SECONDS)
                except TimeoutError:
                    if future.status == "error":
                        raise

    def _wait(self, futures: list["Future[Any]"]) -> None:
        last_seen = time.monotonic()
        with _one_line():
            while not all(future.done() for future in futures):
                try:
                    wait(futures, timeout=1)
                except TimeoutError:
                    if self.threads:
                        last_seen = time.monotonic()
                    elif time.monotonic() - last_seen > NO_WORKERS_SECONDS:
                        raise WattsplitError(
                            f"the cluster has had no workers for {NO_WORKERS_SECONDS} s. "
                            f"Start some. {_AGAIN}"
                        ) from None


@contextmanager
def _one_line() -> Iterator[None]:
    try:
        yield
    except (WattsplitError, KilledWorker):
        raise
    except (CancelledError, OSError) as error:
        raise WattsplitError(f"the Dask scheduler was lost. {_AGAIN}") from error
    except Exception as error:  # such as a task that the cluster cannot unpack
        raise WattsplitError(
            f"the cluster could not run a task ({describe(error)[:200]}). "
            "Install the same wattsplit and Dask on the scheduler and on every worker."
        ) from error


@contextmanager
def local_cluster(workers: int | None = None, **options: Any) -> Iterator[str]:
    """Run single-threaded worker processes on loopback, and yield their scheduler's address."""
    # Workers import from their folder, which Dask would put in one that all users share.
    private = tempfile.TemporaryDirectory(prefix="wattsplit-", ignore_cleanup_errors=True)
    with private as folder, dask.config.set({**_LOCAL, "temporary-directory": folder}):
        try:
            cluster = LocalCluster(
                n_workers=workers or CPU_COUNT,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                # Without a dashboard, the scheduler would still take port 8787.
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL + 1,
                preload=[_LEAVE_CTRL_C_TO_THE_DRIVER],
                **options,
            )
        except RuntimeError as error:
            raise WattsplitError(
                f"the workers did not start ({describe(error)}). Try again. "
                'In a script, call split_fleet under `if __name__ == "__main__":`.'
            ) from error
        with cluster:
            yield cluster.scheduler_address


@contextmanager
def connect(scheduler: str | None, workers: int | None) -> Iterator[Cluster]:
    """Yield the cluster at an address, or a local one that admits only this run.

    A scheduler runs whatever it is sent, and loopback is open to all of a machine's users. So the
    local one speaks TLS, and asks for a key that is made here and never leaves the run.
    """
    key = Security.temporary() if scheduler is None else None
    with local_cluster(workers, security=key) if key else nullcontext(scheduler) as address:
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False, security=key)
        except Exception as error:
            raise WattsplitError(
                f"no Dask scheduler answers at {address}. Give an address such as "
                f"tcp://HOST:8786. {wording.leave_out('scheduler')} to use this machine."
            ) from error
        with client, client.as_current():
            yield Cluster(client)
