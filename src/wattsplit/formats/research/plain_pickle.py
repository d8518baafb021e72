"""The plain data in a pickle, found without unpickling it.

`pickletools.genops` only lists the instructions. Those that build numbers, text, lists and
dictionaries are followed here. Whatever any other would import, call or build becomes None.
"""

import pickletools
from typing import Any

MAX_BYTES = 2 << 20  # the largest published metadata is under 64 kB
_SCALARS = frozenset({"int", "int_or_bool", "float", "str", "bytes_or_str"})
_CONSTANTS = {"NEWTRUE": True, "NEWFALSE": False}
_LISTS = frozenset({"EMPTY_LIST", "EMPTY_TUPLE", "LIST", "TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"})


def plain_data(pickle: bytes) -> Any:
    """Return what a pickle holds, with tuples as lists. Raise ValueError if it is malformed.

    The result may refer to itself: look things up in it, and never print or compare it whole.
    """
    if len(pickle) > MAX_BYTES:
        raise ValueError("the pickle is too long")
    stacks: list[list[Any]] = [[]]  # each mark opens another
    memo: dict[str, Any] = {}
    try:
        for code, argument, _ in pickletools.genops(pickle):
            if code.name == "STOP":
                break
            if code.name == "MARK":
                stacks.append([])
            elif code.name.endswith("PUT") or code.name == "MEMOIZE":
                memo[str(len(memo) if argument is None else argument)] = stacks[-1][-1]
            elif code.name.endswith("GET"):
                stacks[-1].append(memo[str(argument)])
            else:
                operands = _take(code, stacks)
                if code.stack_after:
                    stacks[-1].append(_result(code, argument, operands))
        return stacks[-1][-1]
    except LookupError as error:
        raise ValueError("the pickle is malformed") from error


def _take(code: pickletools.OpcodeInfo, stacks: list[list[Any]]) -> list[Any]:
    count, marked = len(code.stack_before), []
    if pickletools.markobject in code.stack_before:
        count, marked = code.stack_before.index(pickletools.markobject), stacks.pop()
    return [stacks[-1].pop() for _ in range(count)][::-1] + marked


def _result(code: pickletools.OpcodeInfo, argument: Any, operands: list[Any]) -> Any:
    if code.name in _LISTS:
        return operands
    if code.name in ("EMPTY_DICT", "DICT"):
        return _update({}, operands)
    if code.name in ("SETITEM", "SETITEMS") and isinstance(operands[0], dict):
        return _update(operands[0], operands[1:])
    if code.name in ("APPEND", "APPENDS") and isinstance(operands[0], list):
        operands[0].extend(operands[1:])
        return operands[0]
    return argument if code.stack_after[0].name in _SCALARS else _CONSTANTS.get(code.name)


def _update(target: dict[Any, Any], items: list[Any]) -> dict[Any, Any]:
    """Only text and small numbers are keys: huge numbers can be made to share one hash."""
    for key, value in zip(items[::2], items[1::2], strict=True):
        if isinstance(key, str) or (isinstance(key, int) and abs(key) < 1 << 32):
            target[key] = value
    return target
