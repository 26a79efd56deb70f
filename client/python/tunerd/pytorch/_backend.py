import threading
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal

from torch import fx

from tunerd._exports import load_all
from tunerd._kernel import Kernel
from tunerd._lookup import find_kernels
from tunerd._options import ConnectionOptions, DeviceOptions, Options, PathLike, checked, whole
from tunerd._settings import Settings
from tunerd._workload import Workload
from tunerd.errors import InputError, KernelError, TunerdError
from tunerd.pytorch import _report
from tunerd.pytorch._layer import Layer
from tunerd.pytorch._plan import Plan, UntraceableError, distinct_tasks
from tunerd.pytorch._pooling import speed_up_pooling
from tunerd.pytorch._report import LayerReport, Report
from tunerd.pytorch._tracing import Source, obstacle_in
from tunerd.pytorch._weights import FINGERPRINTS

_MOST_SHAPES = 64  # Of one graph. Each costs a trace, and each that hits its own packed weights.
_WAIT_SECONDS = 2  # For a server. The model runs without it.


class BackendOptions(ConnectionOptions, DeviceOptions, total=False):
    """The `options` of torch.compile."""

    threads: int
    deterministic: bool
    direct: bool
    nearest: bool
    export: PathLike
    weights: Literal["watch", "compare", "frozen"]


def _exported(workloads: Sequence[Workload], export: Sequence[Kernel]) -> list[Kernel | str]:
    def suits(kernel: Kernel, wanted: Workload) -> bool:
        made = kernel.record
        is_same = all((getattr(made, key) or "") == getattr(wanted, key) for key in keys)
        return is_same and made.direct >= wanted.direct and made.deterministic >= wanted.deterministic

    def choose(wanted: Workload) -> Kernel | str:
        suitable = [kernel for kernel in export if suits(kernel, wanted)]
        suitable.sort(key=lambda kernel: kernel.record.threads != wanted.threads)
        return suitable[0] if suitable else f"the export has no kernel for {wanted}"

    keys = ("task", "shape", "layout", "dtype", "epilogue")
    return [choose(wanted) for wanted in workloads]


def _usable(kernel: Kernel, target: str) -> Kernel | str:
    if kernel.record.target != target.partition(":")[0]:
        return f"the kernel is for {kernel.record.device}, and the tensors are for {target}"
    try:
        kernel.check()
    except KernelError as error:
        return str(error)
    return kernel


class _Compiled:
    """Stands in for one of Dynamo's graphs. Kernels have fixed shapes, so it is planned anew for each set of them."""

    def __init__(self, source: Source, options: Options) -> None:
        self._source, self._options = source, options
        self._export = load_all(options["export"]) if "export" in options else None
        self._lock = threading.Lock()
        self.versions: dict[Hashable, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        signature = self._source.signature(arguments)
        version = self.versions.get(signature)
        if version is None and len(self.versions) < _MOST_SHAPES:
            with self._lock:
                version = self.versions.get(signature) or self.versions.setdefault(signature, self._make(arguments))
                if len(self.versions) == _MOST_SHAPES:
                    _report.publish(Report(reason=f"any new shape, now that a graph has seen {_MOST_SHAPES}"))
        return (version or self._source.module.forward)(*arguments)

    def _look_up(self, plan: Plan) -> dict[Workload, Kernel | str]:
        tasks = distinct_tasks(plan.named_workloads())
        workloads = [task.workload for task in tasks]
        if self._export is not None or not tasks:
            found = _exported(workloads, self._export or [])
        else:
            options = {"target": plan.target, "wait": _WAIT_SECONDS, **self._options}
            found = [each if isinstance(each, Kernel) else str(each) for each in find_kernels(tasks, options, False)]
        usable = [_usable(each, plan.target) if isinstance(each, Kernel) else each for each in found]
        return dict(zip(workloads, usable, strict=True))

    def _make(self, arguments: Sequence[Any]) -> Any:
        report = Report(self._source.input_shapes(arguments))
        try:
            plan = Plan(self._source, arguments, self._options)
            report.layers = [LayerReport(*named) for named in plan.named_workloads()]
            kernels = self._look_up(plan)
        except (UntraceableError, TunerdError) as error:
            report.reason = str(error)
        else:
            self._rewrite(plan, kernels, report)
        _report.publish(report)
        return plan.module.forward if report.hits else self._source.module.forward

    def _rewrite(self, plan: Plan, kernels: Mapping[Workload, Kernel | str], report: Report) -> None:
        fingerprint = FINGERPRINTS[self._options.get("weights", "watch")]
        layers = []
        for (call, workload), entry in zip(plan.calls, report.layers, strict=True):
            if isinstance(kernel := kernels[workload], Kernel):
                entry.record = kernel.record
                layers.append(Layer(plan.graph, call, kernel, entry, fingerprint))
            else:
                entry.reason = kernel
        speed_up_pooling(plan.module.graph)
        replaced: dict[fx.Node, fx.Node] = {}
        for layer in layers:
            layer.replace_nodes(plan.module.graph, replaced)
        plan.module.recompile()


_compiled: "weakref.WeakSet[_Compiled]" = weakref.WeakSet()


def backend(
    module: fx.GraphModule, examples: Sequence[Any], *, options: BackendOptions | None = None, mode: str | None = None
) -> Any:
    """For torch.compile, which finds it by the name "tunerd". Inductor's `mode` means nothing here."""
    known = checked(options or {}, BackendOptions)
    # A mistake in them must not pass for a daemon that is down.
    Settings.of(known)
    whole("threads", known.get("threads", 1), 1)
    if known.get("weights", "watch") not in list(FINGERPRINTS):
        raise InputError(f"weights={known['weights']!r}: expected one of {', '.join(FINGERPRINTS)}")
    if obstacle := obstacle_in(module, examples):
        _report.publish(Report(reason=obstacle))
        return module.forward
    compiled = _Compiled(Source(module, examples), known)
    _compiled.add(compiled)
    return compiled


def look_up_again() -> None:
    for compiled in list(_compiled):
        compiled.versions.clear()


def reset() -> None:
    """Drops the reports and all packed weights. Compiled models look their kernels up again at their next call."""
    look_up_again()
    _report.clear()
