"""The keyword arguments of the package's functions. They have the names and the values of `tune`'s flags."""

import datetime
import math
import operator
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from tunerd._results import Job
from tunerd.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
Shape: TypeAlias = str | Mapping[str, int | float | str | Sequence[int]]
Duration: TypeAlias = float | str | datetime.timedelta


class ConnectionOptions(TypedDict, total=False):
    db: PathLike | None
    server: str | None
    tls_ca: PathLike | None
    token_file: PathLike | None
    token: str | None
    settings: PathLike | None
    wait: Duration | None  # For a server that does not answer.


class DeviceOptions(TypedDict, total=False):
    target: str | None
    device: str | None
    cache: str | None
    provider: str | None


class WorkloadOptions(TypedDict, total=False):
    dtype: str | None
    layout: str | None
    epilogue: str | Sequence[str] | None
    weights: Any  # For bsr: a SciPy matrix, or the path of an .npz.
    threads: int | None
    deterministic: bool | None
    direct: bool | None
    input_shapes: Mapping[str, str | Sequence[int]] | None  # Of an ONNX model.


class LookupOptions(ConnectionOptions, DeviceOptions, WorkloadOptions, total=False):
    nearest: bool | None


class SearchOptions(TypedDict, total=False):
    trials: int | None
    tuner: str | None
    seed: int | None
    early_stopping: int | None
    time_budget: Duration | None
    timeout: Duration | None
    no_transfer: bool | None
    progress: Callable[[Job], object] | None


class OwnKernelOptions(TypedDict, total=False):
    references: Mapping[str, PathLike] | None
    trust: str | Mapping[str, Any] | None
    tolerance: float | None


class TuneOptions(ConnectionOptions, DeviceOptions, WorkloadOptions, SearchOptions, OwnKernelOptions, total=False):
    pass


Options: TypeAlias = Mapping[str, Any]


def given(options: Options, kind: Any) -> dict[str, Any]:
    """Those of the options that belong to this TypedDict, and are not None."""
    return {key: value for key, value in options.items() if value is not None and key in kind.__annotations__}


def checked(options: Options, kind: Any) -> dict[str, Any]:
    if unknown := [key for key in options if key not in kind.__annotations__]:
        raise InputError(f"unknown option '{unknown[0]}'; the options are {', '.join(kind.__annotations__)}")
    return given(options, kind)


def text(name: str, value: object, expected: str = "text") -> str:
    if not isinstance(value, str) or not value.strip().isprintable():
        raise InputError(f"{name}={value!r}: expected {expected}")
    return value.strip()


def path_text(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or "\0" in os.fsdecode(value):
        raise InputError(f"{name}={value!r}: expected a path")
    return os.path.expanduser(os.fsdecode(value))


def whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= operator.index(value) < 2**63:
        raise InputError(f"{name}={value!r}: expected a whole number from {least}")
    return operator.index(value)


_UNITS = {"ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0} | {
    word + plural: size
    for word, size in {"sec": 1, "second": 1, "min": 60, "minute": 60, "hr": 3600, "hour": 3600, "day": 86400}.items()
    for plural in ("", "s")
}
_TERM = re.compile(r"(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*")


def seconds(name: str, value: Any) -> float:
    try:
        if isinstance(value, datetime.timedelta):
            amount = value.total_seconds()
        elif isinstance(value, str) and not _TERM.sub("", typed := value.strip().lower()):
            amount = sum(float(number) * _UNITS[unit] for number, unit in _TERM.findall(typed))
        else:
            amount = float(value)
    except (KeyError, TypeError, ValueError):
        amount = math.nan
    if not 0 < amount < math.inf:
        raise InputError(f"{name}={value!r}: expected a positive time, as 90, '500ms', '10m' or '1h30m'")
    return amount


def flag_value(value: Any) -> str:
    """A list of numbers as the command line has it: 1x3x224x224."""
    is_list = isinstance(value, Sequence) and not isinstance(value, str)
    return "x".join(map(str, value)) if is_list else str(value)
