"""Races TVM's MetaSchedule on this CPU: it gets its trials, and `tune` a tenth of the wall time that they took.

Both make a one-thread f32 kernel on plain NCHW or row-major tensors, and may pack the weights beforehand.
"""

import argparse
import ctypes
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tvm
from common import RESULTS, kept, tune
from tvm import te, topi
from tvm.s_tir import meta_schedule as ms

WORKLOADS = {
    "conv56": ("conv2d", {"c": 64, "h": 56, "w": 56, "k": 64, "r": 3, "s": 3, "stride": 1, "pad": 1}),
    "conv28": ("conv2d", {"c": 128, "h": 28, "w": 28, "k": 256, "r": 3, "s": 3, "stride": 2, "pad": 1}),
    "conv7": ("conv2d", {"c": 512, "h": 7, "w": 7, "k": 512, "r": 3, "s": 3, "stride": 1, "pad": 1}),
    "dense": ("dense", {"m": 128, "n": 1024, "k": 1024}),
}
# Every weight has this value, so that both kernels can be compared however they pack them.
WEIGHT = 0.01
TURNS = 200


def computation(task: str, size: dict[str, int]) -> list[Any]:
    if task == "dense":
        x = te.placeholder((size["m"], size["k"]), "float32", name="x")
        w = te.placeholder((size["n"], size["k"]), "float32", name="w")
        return [x, w, topi.nn.dense(x, w)]
    x = te.placeholder((1, size["c"], size["h"], size["w"]), "float32", name="x")
    w = te.placeholder((size["k"], size["c"], size["r"], size["s"]), "float32", name="w")
    return [x, w, topi.nn.conv2d_nchw(x, w, size["stride"], size["pad"], 1)]


def filled(shape: Any, values: Any) -> Any:
    """On a 64-byte boundary, as both kernels need."""
    return tvm.runtime.tensor(np.broadcast_to(values, [int(extent) for extent in shape]).astype("float32"))


def build(module: Any, target: Any, _params: Any) -> Any:
    """As TVM's own, whose import of tensor intrinsics that f32 never uses would cost it 20 s in every round."""
    return tvm.tirx.build(tvm.s_tir.transform.RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)(module), target)


def theirs(tensors: list[Any], trials: int, folder: Path) -> tuple[Any, Any, float]:
    """The best kernel, the shape of its packed weights, and the seconds that tuning took."""
    function = te.create_prim_func(tensors).with_attr("layout_free_buffers", [1])
    cpu = str(tvm.target.codegen.llvm_get_system_cpu())
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": 1})

    def search() -> float:
        start = time.monotonic()
        builders = max(len(os.sched_getaffinity(0)) - 1, 1)  # As many as `tune` starts.
        builder = ms.builder.LocalBuilder(max_workers=builders, timeout_sec=300, f_build=build)
        ms.tune_tir(function, target, str(folder), trials, builder=builder, num_tuning_cores=builders, seed=1)
        return time.monotonic() - start

    seconds = kept(folder / "seconds.json", search)
    schedule = ms.tir_integration.compile_tir(ms.database.JSONDatabase(work_dir=str(folder)), function, target)
    module = tvm.s_tir.transform.RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)(schedule.mod)
    packed = ms.arg_info.ArgInfo.from_prim_func(module["main"])[1].shape
    return tvm.tirx.build(module, target=target), packed, seconds


def ours(flags: list[str], budget: float, folder: Path, x: Any, w: Any, y: Any) -> tuple[Callable[[], Any], int, float]:
    """The exported kernel, the trials, and the seconds that the whole command took."""
    flags = [*flags, "--target", "cpu", "--provider", "own", "--db", str(folder / "records.db")]
    start = time.monotonic()
    # The rest is for starting, and for the finals.
    job = tune(*flags, "--time-budget", f"{0.8 * budget:.3f}s")
    seconds = time.monotonic() - start
    tune("export", *flags, "--name", "kernel", "--out", folder / "out")
    library = ctypes.CDLL(str(folder / "out/libkernel.so"))
    library.kernel_packed_bytes.restype = library.kernel_workspace_bytes.restype = ctypes.c_size_t
    packed = filled([library.kernel_packed_bytes() // 4 + 1], 0)
    workspace = filled([library.kernel_workspace_bytes() // 4 + 1], 0)

    def address(tensor: Any) -> Any:
        return np.from_dlpack(tensor).ctypes.data_as(ctypes.c_void_p)

    library.kernel_pack(address(w), address(packed))
    pointers = [address(tensor) for tensor in (x, packed, y, workspace)]
    return lambda: library.kernel(*pointers), job["trials"], seconds


def least_ms(kernels: list[Callable[[], Any]]) -> list[float]:
    """In turns, and the least of each: noise only adds."""
    least = [np.inf] * len(kernels)
    for _ in range(TURNS):
        for i, kernel in enumerate(kernels):
            for _ in range(3):
                start = time.perf_counter()
                kernel()
                least[i] = min(least[i], 1e3 * (time.perf_counter() - start))
    return least


def race(name: str, trials: int, share: float, results: Path) -> bool:
    task, size = WORKLOADS[name]
    shape = ",".join(f"{key}={value}" for key, value in size.items())
    tensors = computation(task, size)
    module, packed_shape, their_seconds = theirs(tensors, trials, results / f"metaschedule-{name}-{trials}")
    x = filled(tensors[0].shape, np.random.default_rng(1).random([int(extent) for extent in tensors[0].shape]))
    their_y, our_y = (filled(tensors[2].shape, np.nan) for _ in range(2))
    their_w = filled(packed_shape, WEIGHT)
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--task", task, "--shape", shape]
        kernel, our_trials, our_seconds = ours(
            flags, their_seconds * share, Path(folder), x, filled(tensors[1].shape, WEIGHT), our_y
        )
    their_kernel = module["main"]
    their_ms, our_ms = least_ms([lambda: their_kernel(x, their_w, their_y), kernel])
    np.testing.assert_allclose(our_y.numpy(), their_y.numpy(), rtol=1e-3, equal_nan=False)
    print(
        f"{task} {shape}: MetaSchedule {their_ms:.3f} ms after {trials} trials in {their_seconds:.0f} s; "
        f"ours {our_ms:.3f} ms after {our_trials} in {our_seconds:.0f} s",
        flush=True,
    )
    return our_ms <= their_ms and our_seconds <= their_seconds / 10


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--trials", type=int, default=1000, help="MetaSchedule's")
    parser.add_argument("--share", type=float, default=0.1, help="of its wall time, for `tune`")
    parser.add_argument("--results", type=Path, default=RESULTS, help="keeps MetaSchedule's finished searches")
    arguments = parser.parse_args()
    os.environ["TVM_NUM_THREADS"] = "1"
    outcomes = [race(name, arguments.trials, arguments.share, arguments.results) for name in arguments.workloads]
    return all(outcomes)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
