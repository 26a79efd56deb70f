"""CUDA kernels, on the stand-in driver. The driver reads its settings once, so they run in a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import BUILD, WORKLOADS, dense_case

import tunerd


@pytest.fixture
def stand_in_gpu(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TUNERD_CUDA_DRIVER", str(BUILD / "stand_in/libcuda.so.1"))
    monkeypatch.setenv("TUNERD_STAND_IN_KERNELS", str(tmp_path))
    monkeypatch.setenv("TUNERD_DB", str(tmp_path / "records.db"))


def test_cuda_kernels(stand_in_gpu: None) -> None:
    job = tunerd.tune([WORKLOADS["dense"], WORKLOADS["bsr"]], target="cuda", provider="own", trials=2)
    assert [task.best.target for task in job.tasks] == ["cuda", "cuda"]

    kernel = tunerd.best(WORKLOADS["dense"], target="cuda")
    if not os.path.exists("/proc/driver/nvidia"):
        with pytest.raises(tunerd.KernelError) as raised:
            kernel.pack(dense_case(kernel)[1])
        assert raised.value.code == 4

    settings = {"LD_LIBRARY_PATH": BUILD / "stand_in", "TUNERD_STAND_IN_DEVICES": "2", "TUNERD_BUILD": BUILD}
    subprocess.run(
        [sys.executable, "-B", Path(__file__).with_name("gpu_user.py")], env=os.environ | settings, check=True
    )


def test_a_kernel_of_ones_own(stand_in_gpu: None) -> None:
    spec = Path(__file__).parents[2] / "examples/kernels/reduce/reduce.json"
    with pytest.raises(tunerd.NotFoundError):
        tunerd.best_record(kernel=spec)

    trust = {"block_size_x": 32, "use_shuffle": True}
    job = tunerd.tune(kernel=spec, target="cuda", trust=trust, tolerance=1e-3, trials=2, tuner="grid")
    assert (job.state, job.trials) == ("done", 2)
    assert tunerd.best_record(kernel=spec) == job.best
    assert set(job.best.config) == {"block_size_x", "sums_per_thread", "use_shuffle"}

    with pytest.raises(tunerd.InputError, match="'7'"):
        tunerd.tune(kernel=spec, trust={"block_size_x": 7})
