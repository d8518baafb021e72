"""How a message names an option, in the words of the door that the user came through.

One setting is `max_kw=12` in Python, `--max-kw 12` in a terminal and "Highest power" on the page.
So a message never spells an option itself. It gives the Python argument's name to this module:

    raise WattsplitError(f'{name} has no meter "{meter}". {wording.leave_out("meter")}.')

and the door says how options are spelt while its work runs:

    with wording.used(wording.FLAGS):
        ...

A message is plain text from then on, whether it is an error, a finding or a line in a log.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_NAMES_IN_FILES = ("meter", "column")  # their values are text, even if they look like numbers


@dataclass(frozen=True)
class Wording:
    """Python's wording, which holds unless a door says otherwise: `tz="Europe/Berlin"`."""

    names: Mapping[str, str] = field(default_factory=dict)  # what this door calls some options

    def option(self, name: str, value: str | None = None) -> str:
        own = self.names.get(name, name)
        return own if own.isupper() else self._spell(own, value)

    def _spell(self, name: str, value: str | None) -> str:
        if value is None:
            return f"`{name}`"
        number = name not in _NAMES_IN_FILES and re.fullmatch(r"-?\d[\d.e+-]*", value)
        return f"{name}={value if number else json.dumps(value, ensure_ascii=False)}"

    def command(self, name: str) -> str:
        return f"`wattsplit.{name}`"

    def add(self, name: str, value: str | None, example: str | None) -> str:
        such_as = f", such as {self.option(name, example)}" if example else ""
        return f"Add {self.option(name, value)}{such_as}"

    def leave_out(self, options: str) -> str:
        return f"Leave out {options}"

    def choose(self, name: str, fixes: Mapping[str, str], others: str) -> str:
        choices = [f"{self.option(name, value)} {when}".strip() for value, when in fixes.items()]
        return f"Add {', or '.join(filter(None, [*choices, others]))}"

    def outcomes(self, name: str, meanings: Mapping[str, str]) -> str:
        told = [f"{self.option(name, value)}: {meaning}" for value, meaning in meanings.items()]
        return f" With {'; '.join(told[:6])}."


@dataclass(frozen=True)
class Flags(Wording):
    """A terminal's wording: `--tz Europe/Berlin`."""

    def _spell(self, name: str, value: str | None) -> str:
        flag, quote = f"--{name.replace('_', '-')}", '"' * (name in _NAMES_IN_FILES)
        return flag if value is None else f"{flag} {quote}{value}{quote}"

    def command(self, name: str) -> str:
        return f"`wattsplit {name}`"


@dataclass(frozen=True)
class Form(Flags):
    """The wording of a form, such as the web page or an app's options: its fields' labels.

    The form shows a question's choices itself. An option that it has no field for is named as the
    flag of the program behind it.
    """

    labels: Mapping[str, str] = field(default_factory=dict)  # of the fields, by option
    choices: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # labels of the values

    def _has_field(self, name: str) -> bool:
        return self.names.get(name, name) in self.labels

    def _shown(self, name: str, value: str) -> str:
        return self.choices.get(name, {}).get(value, value)

    def _spell(self, name: str, value: str | None) -> str:
        if name not in self.labels:
            return super()._spell(name, value)
        return f"“{self.labels[name]}”" + (f" at {self._shown(name, value)}" if value else "")

    def add(self, name: str, value: str | None, example: str | None) -> str:
        if not self._has_field(name):
            return super().add(name, value, example)
        if value:
            return f"Set {self.option(name)} to {self._shown(name, value)}"
        return f"Fill in {self.option(name)}" + (f", such as {example}" if example else "")

    def leave_out(self, options: str) -> str:
        return f"Clear {options}"

    def choose(self, name: str, fixes: Mapping[str, str], others: str) -> str:
        choices = (f"{self._shown(name, value)} {when}".strip() for value, when in fixes.items())
        return f"Choose {', or '.join(choices) if any(fixes.values()) else 'one'}"

    def outcomes(self, name: str, meanings: Mapping[str, str]) -> str:
        return ""


PYTHON = Wording()
FLAGS = Flags({"circuits": "circuit", "start_from": "from"})

_current: ContextVar[Wording] = ContextVar("wording")


def current() -> Wording:
    """Return the wording that holds here."""
    return _current.get(PYTHON)


@contextmanager
def used(wording: Wording) -> Iterator[None]:
    """Word the messages of a block so. Work for another thread needs `carried`."""
    token = _current.set(wording)
    try:
        yield
    finally:
        _current.reset(token)


def renamed(**names: str) -> AbstractContextManager[None]:
    """Call some options by other names in a block, whatever the door: `sensor="column"`.

    A name in capitals is an environment variable, and is shown as it is.
    """
    return used(replace(current(), names={**current().names, **names}))


def carried(work: Callable[P, T]) -> Callable[P, T]:
    """Return `work`, which keeps the present wording when another thread or process runs it."""
    wording = current()

    def worded(*args: P.args, **kwargs: P.kwargs) -> T:
        with used(wording):
            return work(*args, **kwargs)

    return worded


def option(name: str, value: str | None = None) -> str:
    """Return an option, alone or with a value, to stand anywhere in a sentence."""
    return current().option(name, value)


def command(name: str) -> str:
    """Return one of the program's commands, or the function of that name."""
    return current().command(name)


def add(name: str, value: str | None = None, *, example: str | None = None) -> str:
    """Return the start of a sentence that says to set an option: `Add --site home`."""
    return current().add(name, value, example)


def add_zone() -> str:
    """Return the start of a sentence that says to give the site's time zone."""
    return add("tz", example="Europe/Berlin")


def leave_out(*names: str, last: str = "and") -> str:
    """Return the start of a sentence that says to unset options. `last` joins the last two."""
    *most, final = map(option, names)
    return current().leave_out(f"{', '.join(most)} {last} {final}" if most else final)


def choose(name: str, fixes: Mapping[str, str], others: str = "") -> str:
    """Return the start of a sentence that offers values. `fixes` says when each is right."""
    return current().choose(name, fixes, others)


def outcomes(name: str, meanings: Mapping[str, str]) -> str:
    """Return a further sentence, with its space, on what each value of an option comes to."""
    return current().outcomes(name, meanings)
