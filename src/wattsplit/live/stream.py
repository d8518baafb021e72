"""Splitting a meter one reading at a time."""

import logging
import math
import time as clock
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import tzinfo
from numbers import Integral
from typing import Literal, Self

import numpy as np
import pandas as pd

from wattsplit.files import StrPath
from wattsplit.formats import Source, read
from wattsplit.formats.options import Options
from wattsplit.live.arguments import Time, check_range, to_rows, to_seconds, to_watts
from wattsplit.live.estimating import FAST_STEP, Estimator
from wattsplit.live.holding import MAX_PHASES, HeldReadings
from wattsplit.live.learning import Learner
from wattsplit.live.screening import Screen
from wattsplit.live.state import Counters, Energy, StateFile, StreamState
from wattsplit.live.timeline import MainsRows, MainsStretch, Timeline
from wattsplit.model import Model, load_model
from wattsplit.model.card import Sign
from wattsplit.readings import MAINS, OTHER, Grid
from wattsplit.splitting import Site, SiteProfile

log = logging.getLogger(__name__)

_BLOCK_SECONDS = 300  # counted at a time
_LATE_SECONDS = 540  # the longest that a row waits for late readings
_AHEAD_SECONDS = 120  # that a meter's clock may run fast

LATE = "its time has been counted already"
FUTURE = "its stamp lies in the future, so a clock or a time zone is wrong"


class Stream:
    """Splits a main meter as its readings arrive. Close it, or use it in a `with` block.

    `power` is provisional and up to date. `energy` is final: it follows within `delay` seconds,
    once the networks have seen what came next, and never falls.

    Args:
        model: A model or its file. The default is the built-in model for homes.
        state: A file that keeps the counters and readings from one run to the next.
        history: Earlier readings, to know the site at once. The state keeps them.
        profile: A split's `profile`, to use in place of one that is learnt from the readings.
        has: Appliances that the site is known to own.
        has_not: Appliances that it is known to lack.
        site: `"home"` or `"business"`. By default the model judges which it is.
        phases: How many series add up to the mains.
        timeout: The seconds for which a reading holds if no other follows. By default it follows
            the meter's own pace, up to hourly readings, and is at least 300.
        delay: The seconds until energy is final. `"full"` waits as long as the networks look
            ahead, and then equals `split`.
        step: The seconds in a row; by default the shortest step of a network, and at most 60.
        tz: The site's time zone, for a model that reads the clock.
        on_final: Called with the rows that were just counted, laid out like `Split.table`.

    Raises:
        WattsplitError: An argument is out of range, or the model, the history or the state
            cannot be opened.
    """

    def __init__(
        self,
        model: Model | StrPath | None = None,
        *,
        state: StrPath | None = None,
        history: Source | None = None,
        profile: SiteProfile | None = None,
        has: Iterable[str] = (),
        has_not: Iterable[str] = (),
        site: Site | None = None,
        phases: int = 1,
        timeout: float | None = None,
        delay: float | Literal["full"] = _BLOCK_SECONDS + _LATE_SECONDS,
        step: int | None = None,
        tz: str | tzinfo | None = None,
        on_final: Callable[[pd.DataFrame], None] | None = None,
    ) -> None:
        model = model if isinstance(model, Model) else load_model(model)
        if step is None:
            step = min(FAST_STEP, *(network.card.step for network in model.networks))
        check_range("the step", step, 1, model.card.max_step, Integral)
        if timeout is not None:
            check_range("the timeout", timeout, 1, 86400)
        check_range("the number of phases", phases, 1, MAX_PHASES, Integral)
        self.step, self._on_final = int(step), on_final
        self._estimator = Estimator(model, Options.checked(tz=tz).zone, delay != "full")
        if delay == "full":
            delay = _BLOCK_SECONDS + self._estimator.reach
        check_range("the delay", delay, 10, max(86400, _BLOCK_SECONDS + self._estimator.reach))
        self._block = min(_BLOCK_SECONDS, int(delay) // 2)
        self._look_ahead = int(delay) - self._block
        earlier = None if history is None else read(history, tz=tz)
        self._learner = Learner(self._estimator, self.step, earlier, profile, has, has_not, site)
        zoned = earlier is not None and getattr(earlier.table.index, "tz", None) is not None
        slowest = max(self.step, FAST_STEP)
        self._context = [p for p in self._learner.earlier if zoned and p[0].step <= slowest]
        self._meter = HeldReadings(phases, timeout)
        self._power: tuple[float, dict[str, float]] | None = None  # and when it was worked out
        self.counters = Counters()
        self._file = None if state is None else StateFile(state, self.step)
        try:
            self._restore(
                *(self._file.load() if self._file else (StreamState(step=1), MainsRows(1), []))
            )
        except BaseException:
            self._release()
            raise

    def push(self, time: Time, watts: float, phase: int = 0) -> str | None:
        """Take one reading.

        One that is repeated changes nothing, and a late one counts if its time is not yet final.

        Args:
            time: When it was read: a zone-aware time, or Unix seconds.
            watts: The power in W, negative for export. NaN says that there is no value.
            phase: Which of the `phases` it is of, from 0.

        Returns:
            None, or the reason why the reading was left out.

        Raises:
            WattsplitError: The time has no zone, or the power is no number.
        """
        seconds, watts = to_seconds(time), to_watts(watts)
        check_range("the phase", phase, 0, len(self._meter.ticks) - 1, Integral)
        if self._is_future(seconds):
            return FUTURE
        if self._timeline.is_late(seconds, phase):
            return LATE
        if fault := self._screen.fault(seconds, watts, phase):
            self.advance(max(seconds, self._now))
            return fault
        if 0.05 < (wait := seconds - self._meter.newest(phase)) < math.inf:
            self._meter.add_waits(phase, round(wait, 1))  # first: the last reading may hold longer
        if seconds > self.newest:
            self.advance(seconds)
            if self.counters.until >= self._timeline.end:  # the first reading, or after a gap
                self._skip_to(self._timeline.floor(seconds - min(self._look_ahead, _LATE_SECONDS)))
                self._timeline.begin_with(self._context)
        self._meter.put(seconds, watts, phase)
        self._unsaved, self._power = True, None
        return None

    def extend(self, watts: pd.Series | pd.DataFrame) -> None:
        """Take many readings, oldest first. Those left out, other than as late, are logged.

        Args:
            watts: Power in W, indexed by zone-aware time: a Series, or a column for each phase.

        Raises:
            WattsplitError: The times have no zone, or the columns are not one of numbers a phase.
        """
        seconds, rows = to_rows(watts, len(self._meter.ticks))
        causes = Counter(
            self.push(float(seconds[row]), value, phase)
            for row in seconds.argsort(kind="stable")
            for phase, value in enumerate(rows[row].tolist())
        )
        for cause in causes.keys() - {None, LATE}:
            log.warning("Left out %d reading(s): %s.", causes[cause], cause)

    def advance(self, time: Time) -> None:
        """Let time pass without a reading: count what is due, and notice a silent meter."""
        self._now = now = max(self.newest, to_seconds(time))
        timeline = self._timeline
        while self.counters.until < timeline.end:
            block_end = math.ceil((self.counters.until + self.step) / self._block) * self._block
            if block_end + self._look_ahead > now:
                break
            self._count(min(timeline.floor(block_end), timeline.end), block_end + self._look_ahead)
        if self._look_ahead > _LATE_SECONDS:  # else rows settle as they are counted
            due = (now - _LATE_SECONDS) // self._block * self._block
            timeline.settle(min(timeline.floor(due), timeline.end))

    def flush(self) -> None:
        """Count all that has been read, without waiting for more."""
        until = min(self._timeline.floor(self._now) + self.step, self._timeline.end)
        if until > self.counters.until:
            self._count(until, until)

    @property
    def parts(self) -> dict[str, Sign]:
        """The mains, each appliance that has ever been found, and `other`, with their signs."""
        signs = self._learner.signs
        found = {name: sign for name, sign in signs.items() if name in self.counters.kwh}
        return {MAINS: "both", **found, OTHER: "both"}

    @property
    def power(self) -> dict[str, float] | None:
        """Each part's provisional watts, generation negative. None while the meter is silent."""
        if self.silent_phases:
            return None
        if self._power is None or abs(self._now - self._power[0]) >= FAST_STEP:
            start = max(self._timeline.floor(self._now), self._timeline.history.end)
            row = Grid(start, self.step, 1)
            window = self._timeline.window(row.end)
            window.rows[0, -1] = sum(self._meter.values(self._now))
            watts = self._estimator.split(window, row, self._learner.learnt, provisional=True)
            self._power = self._now, {part: float(values[0]) for part, values in watts.items()}
        return {part: self._power[1].get(part, 0.0) for part in self.parts}

    @property
    def energy(self) -> dict[str, Energy]:
        """Each part's final kWh so far, `used` and `generated`."""
        return {part: self.counters.kwh.get(part, Energy()) for part in self.parts}

    @property
    def profile(self) -> SiteProfile:
        """What is taken to hold for the site."""
        return self._learner.learnt.profile

    @property
    def newest(self) -> float:
        """The Unix time of the latest reading; minus infinity before the first."""
        return self._meter.newest()

    @property
    def timeout(self) -> float:
        """The seconds for which a reading now holds, if no other follows."""
        return self._meter.timeout

    @property
    def silent_phases(self) -> list[int]:
        """The phases that have no value now."""
        return [n for n, watts in enumerate(self._meter.values(self._now)) if math.isnan(watts)]

    def catch_up(self, copy: Counters) -> bool:
        """Go on from a copy of the counters, if it is ahead, and return whether it was."""
        until = 0 if self._is_future(copy.until - self.step) else self._timeline.ceil(copy.until)
        kwh = dict(self.counters.kwh)
        for part, energy in copy.kwh.items():
            kwh[part] = Energy(*map(max, energy, kwh.get(part, energy)))
        if kwh == self.counters.kwh and until <= self.counters.until:
            return False
        self._skip_to(until)
        self._commit(self.counters.until, kwh)
        return True

    def save(self) -> None:
        """Save the readings that wait to be counted. Counters are saved whenever they change."""
        if self._unsaved:
            self._commit(self.counters.until, self.counters.kwh)

    def close(self) -> None:
        """Save, and let go of the state file."""
        try:
            self.save()
        finally:
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        self._unsaved &= error is None  # it may have struck in the middle of a reading
        self.close()

    def _is_future(self, time: float) -> bool:
        return time > max(clock.time(), self._now) + _AHEAD_SECONDS

    def _count(self, until: int, seen: int) -> None:
        """Make the rows up to `until` final, in the light of the readings before `seen`."""
        window = self._timeline.window(seen)
        start = max(self.counters.until, window.grid.start)
        grid = Grid(start, self.step, (until - start) // self.step)
        seconds = window.since(start).rows[1, : grid.size]
        kwh, watts = self.counters.kwh, None
        if seconds.any():
            self._learner.refresh(window, self._meter.pace)
            watts = self._estimator.split(window, grid, self._learner.learnt)
            kwh = kwh | {p: _added(kwh.get(p, Energy()), w, seconds) for p, w in watts.items()}
        self._timeline.settle(until)
        self._commit(until, kwh)
        self._power = None
        if self._on_final and watts:
            self._on_final(pd.DataFrame(watts, self._estimator.index(grid))[seconds > 0])

    def _skip_to(self, time: int) -> None:
        """Count nothing before `time`."""
        if time > self.counters.until:
            self._timeline.settle(time)
            self.counters = Counters(until=time, kwh=self.counters.kwh)

    def _commit(self, until: int, kwh: dict[str, Energy]) -> None:
        """Change the counters: on the disk first, so that no figure is shown and then lost."""
        counters = Counters(until=until, kwh=kwh)
        if self._file:
            state = StreamState(
                id=self.id,
                step=self.step,
                settled=self._timeline.history.end,
                counters=counters,
                ticks=self._meter.ticks,
                watts=[[None if w != w else w for w in phase] for phase in self._meter.watts],
                peak_w=self._screen.peak_w,
                lowest_w=self._screen.lowest_w,
                waits=[list(waits) for waits in self._meter.waits],
                learnt=self._learner.learnt.model_dump(mode="json"),
            )
            self._file.save(state, self._timeline.history, self._learner.earlier)
        self.counters, self._unsaved = counters, False

    def _restore(self, state: StreamState, history: MainsRows, earlier: list[MainsStretch]) -> None:
        """Go on from a state, which may be that of another model or other phases."""
        needed = self._estimator.reach + self._look_ahead + self._block + self.step
        keep = max(self._learner.seconds, needed)
        self._timeline = timeline = Timeline(self._meter, history.at_step(self.step), keep)
        self.id, self._screen = state.id, Screen(state.peak_w, state.lowest_w)
        if len(state.ticks) == len(self._meter.ticks):
            self._meter.ticks = state.ticks
            self._meter.watts = [[math.nan if w is None else w for w in p] for p in state.watts]
            for phase, waits in enumerate(state.waits):
                self._meter.add_waits(phase, *waits)
        self._learner.restore(state.learnt, earlier, timeline.history, self._meter.pace)
        found = self._estimator.found(self._learner.learnt)
        kwh = {part.name: Energy() for part in found} | state.counters.kwh
        self.counters = Counters(until=timeline.ceil(state.counters.until), kwh=kwh)
        self._now, self._unsaved = max(0, self.newest), True

    def _release(self) -> None:
        if self._file:
            self._file.close()


def _added(energy: Energy, watts: np.ndarray, seconds: np.ndarray) -> Energy:
    kwh = np.nan_to_num(watts.astype(np.float64)) * seconds / 3.6e6
    return Energy(energy.used + kwh[kwh > 0].sum(), energy.generated - kwh[kwh < 0].sum())
