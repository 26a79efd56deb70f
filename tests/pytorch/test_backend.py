"""Whatever happens to a compiled model, it gives eager PyTorch's answer."""

import copy
import gc
import io
import os
import socket
import subprocess
import sys
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
import torch
from export_models import export
from helpers import assert_all_hit, assert_same, layers, trained, tune_once
from torch import Tensor, nn

import tunerd
from tunerd.pytorch import _backend, _weights, reports


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Linear(4, 3)

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm(self.conv(x))
        y += x
        return self.head(y.relu_().mean((2, 3)))


X = torch.randn(2, 4, 6, 6, generator=torch.Generator().manual_seed(1))


@pytest.fixture(scope="module", autouse=True)
def tuned(records: None) -> None:
    tune_once(Net().eval(), X)


@pytest.fixture
def model() -> Net:
    return trained(Net())


def compiled(model: Callable[..., Any], dynamic: bool | None = None, **options: Any) -> Any:
    return torch.compile(model, backend="tunerd", dynamic=dynamic, options=options)


def test_it_needs_no_import_and_the_package_needs_no_pytorch() -> None:
    uses_backend = "import torch; assert torch.compile(lambda x: x + 1, backend='tunerd')(torch.ones(1)) == 2"
    is_lazy = "import sys, tunerd; assert not {'torch', 'grpc'} & set(sys.modules); tunerd.pytorch.reports()"
    for program in (uses_backend, is_lazy):
        subprocess.run([sys.executable, "-c", program], check=True)


def test_weights_are_packed_and_read_once(model: Net, monkeypatch: pytest.MonkeyPatch) -> None:
    run = compiled(model)
    for _ in range(2):
        assert_same(run(X), model(X))
    monkeypatch.setattr(_weights, "_compared", None)
    assert_same(run(X), model(X))
    assert [(layer.name, layer.calls, layer.packs) for layer in layers()] == [("conv", 3, 1), ("head", 3, 1)]
    assert "2 hits, 0 misses\n  hit  conv: --task conv2d --shape n=2,c=4," in str(reports()[0])


def train_a_step(model: Net) -> None:
    with torch.enable_grad():
        model(X).square().sum().backward()
    torch.optim.SGD(model.parameters(), lr=0.01, fused=True).step()


CHANGES: dict[str, Callable[[Net], object]] = {
    "in place": lambda m: m.conv.weight.mul_(2),
    "one element through data": lambda m: m.conv.weight.data[1, 2, 1, 1].add_(9),
    "new data": lambda m: setattr(m.head.weight, "data", torch.randn(3, 4)),
    "the same memory, transposed": lambda m: setattr(m.conv.weight, "data", m.conv.weight.data.mT),
    "new parameter": lambda m: setattr(m.head, "bias", nn.Parameter(torch.randn(3))),
    "numpy": lambda m: m.head.weight.detach().numpy().__imul__(3),
    "state dict": lambda m: m.load_state_dict(trained(Net()).state_dict()),
    "assigned state dict": lambda m: m.load_state_dict(trained(Net()).state_dict(), assign=True),
    "statistics": lambda m: m.norm.running_var.data.add_(1),
    "statistics from training": lambda m: (m.train()(X * 3), m.eval()),
    "epsilon": lambda m: setattr(m.norm, "eps", m.norm.eps + 0.5),
    "optimiser": train_a_step,
}


@pytest.mark.parametrize("name", CHANGES)
def test_changed_weights(model: Net, name: str) -> None:
    run = compiled(model)
    before = run(X)
    for _ in range(2):
        CHANGES[name](model)
        after = run(X)
        assert_same(after, model(X))
        assert not torch.allclose(after, before)
        before = after
    assert all(layer.record for layer in layers())


def reloaded(model: Net) -> Net:
    file = io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    return torch.load(file, weights_only=False)


def from_numpy(model: Net) -> Net:
    model.conv.weight.data = torch.from_numpy(model.conv.weight.detach().numpy().copy())
    return model


@pytest.mark.parametrize("prepare", [copy.deepcopy, reloaded, from_numpy, Net.share_memory])
@pytest.mark.parametrize("lend", [Tensor.detach, lambda tensor: tensor.detach().numpy()], ids=["tensor", "array"])
def test_a_write_through_an_earlier_alias(model: Net, prepare: Callable[[Net], Net], lend: Any) -> None:
    model = prepare(model)
    alias, run = lend(model.conv.weight), compiled(model)
    for _ in range(3):
        run(X)
        alias[0, 0, 0, 0] += 5
        assert_same(run(X), model(X))
    assert [layer.packs for layer in layers()] == [4, 1]


def test_the_other_ways_to_tell_a_change(model: Net) -> None:
    raw = torch.from_dlpack(model.conv.weight.detach())
    for way, change in (("compare", raw.neg_), ("frozen", model.conv.weight.neg_)):
        run = compiled(model, weights=way)
        run(X)
        change()
        assert_same(run(X), model(X))
    assert_all_hit(4)


def test_instances_of_a_class_keep_their_own_weights(model: Net) -> None:
    other = trained(Net())
    for _ in range(3):
        for each in (model, other):
            assert_same(compiled(each)(X), each(X))
    assert [(layer.calls, layer.packs) for layer in layers()] == [(6, 2)] * 2
    storage = weakref.ref(other.conv.weight.untyped_storage())
    del other, each
    gc.collect()
    assert storage() is None


@pytest.mark.parametrize("dynamic", [None, False, True])
def test_other_shapes(model: Net, dynamic: bool | None) -> None:
    run = compiled(model, dynamic)
    for x in (torch.randn(3, 4, 5, 5), torch.randn(2, 4, 7, 8), X, torch.randn(1, 4, 6, 6), X[:0], X.mT, X):
        torch.testing.assert_close(run(x), model(x), rtol=0, atol=1e-4)
    assert [len(report.hits) for report in reports()[:4]] == [0, 1, 2, 0]
    assert "The closest differs" in reports()[0].misses[0].reason


def test_tuning_reaches_a_model_that_has_missed(model: Net, caplog: pytest.LogCaptureFixture) -> None:
    run, x = compiled(model), torch.randn(5, 4, 3, 3)
    run(x)
    assert "0 hits, 2 misses" in caplog.text
    tunerd.tune(run, x, trials=2, provider="own")
    assert_same(run(x), model(x))
    assert len(reports()[-1].hits) == 2


def test_gradients_and_training(model: Net) -> None:
    twin, run = copy.deepcopy(model), compiled(model)
    run(X)
    for training in (False, True):
        with torch.enable_grad():
            for each in (run, twin):
                each.train(training)(X).square().sum().backward()
        assert_same([p.grad for p in model.parameters()], [p.grad for p in twin.parameters()])
    assert "records gradients" in reports()[-1].reason
    assert_same((run(X), model.state_dict()), (twin(X), twin.state_dict()))
    assert [layer.workload.epilogue for layer in reports()[-1].layers] == ["bias", "bias"]
    assert_same(run.eval()(X), twin.eval()(X))


@pytest.mark.parametrize("how", ["frozen", "no_grad", "inference_mode"])
def test_gradients_that_are_on_but_not_recorded(model: Net, how: str) -> None:
    function = (
        model.requires_grad_(False) if how == "frozen" else getattr(torch, how)()(lambda x: model(x) * model.head.bias)
    )
    with torch.enable_grad():
        assert_same(compiled(function)(X), function(X))
        assert torch.is_grad_enabled() and not torch.is_inference_mode_enabled()
    assert_all_hit(2)


def test_a_model_made_in_inference_mode() -> None:
    with torch.inference_mode():
        model = trained(Net())
        run = compiled(model)
        run(X)
        model.conv.weight.neg_()
        assert_same(run(X), model(X))
    assert_all_hit(2)


def test_transforms_and_data_dependent_shapes(model: Net) -> None:
    def derivative(x: Tensor) -> Tensor:
        return torch.func.jvp(model.conv, (x,), (x,))[1]

    def selected(x: Tensor) -> Tensor:
        y = model(x)
        return y[y[:, 0] > y[:, 0].min()] @ model.head.weight

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        for function in (derivative, lambda x: torch.vmap(model)(x[None]), selected):
            assert_same(compiled(function)(X), function(X))


def test_autocast(model: Net) -> None:
    def cast_inside(x: Tensor) -> Tensor:
        with torch.autocast("cpu"):
            y = model(x)
        return y.float() @ model.head.weight

    run = compiled(model)
    with torch.autocast("cpu"):
        assert {task.workload.dtype for task in tune_once(model, X)} == {"bf16"}
        assert_same(run(X), model(X), 3e-2)
    assert_same(run(X), model(X))
    assert [task.workload.dtype for task in tune_once(cast_inside, X)] == ["bf16", "bf16", "f32"]
    assert_same(compiled(cast_inside)(X), cast_inside(X), 3e-2)
    assert_all_hit(7)


def test_autocast_that_is_switched_off_or_spans_a_graph_break(model: Net) -> None:
    def body(x: Tensor) -> Any:
        with torch.autocast("cpu"):
            low = model(x)
            with torch.autocast("cpu", enabled=False):
                high = model(x)
            torch._dynamo.graph_break()
            return low, high, model(x)

    tune_once(body, X)
    assert_same(compiled(body)(X), body(X), 3e-2)
    assert {layer.workload.dtype for layer in layers()} == {"bf16", "f32"} and all(each.calls for each in layers())
    assert not torch.is_autocast_enabled("cpu")


def test_channels_last(model: Net) -> None:
    def body(x: Tensor) -> Tensor:
        return model.norm(model.conv(x)) + X

    x = X.contiguous(memory_format=torch.channels_last)
    assert [task.workload.layout for task in tune_once(body, x)] == ["nhwc"]
    assert compiled(body)(x).stride() == body(x).stride()
    assert_same(compiled(body)(x), body(x))
    model.to(memory_format=torch.channels_last)
    assert_same(compiled(body)(X.clone()), body(X))
    assert_all_hit(2)


def test_graph_breaks_and_what_tuning_leaves_unchanged(model: Net) -> None:
    class Broken(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.net = model

        def forward(self, x: Tensor) -> Tensor:
            y = self.net(x.mul_(2) + torch.rand(1))
            return y if y.sum().item() > 1e9 else y @ self.net.head.weight

    broken, x = Broken().train(), X.clone()
    before = copy.deepcopy((broken.state_dict(), x, torch.get_rng_state()))
    assert [task.workload.task for task in tune_once(broken, x)] == ["conv2d", "dense", "dense"]
    torch.testing.assert_close((broken.state_dict(), x, torch.get_rng_state()), before, rtol=0, atol=0)
    compiled(broken)(x)
    assert_all_hit(3)


def test_with_no_daemon(model: Net, monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    export(model, {"x": X}, tmp_path / "net.onnx", False, [])
    flags = ["--model", tmp_path / "net.onnx", "--target", "cpu", "--name", "net", "--out", tmp_path]
    subprocess.run(["tune", "export", *flags], check=True)
    monkeypatch.setenv("TUNERD_PROGRAMS", str(tmp_path))
    assert_same(compiled(model, export=tmp_path)(X), model(X))
    assert_all_hit(2)
    assert tunerd.load(tmp_path, "/head/Gemm").record.task == "dense"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        server = f"127.0.0.1:{deaf.getsockname()[1]}"
        for options, reason in (({}, "are not in TUNERD_PROGRAMS"), ({"server": server, "wait": 0.1}, "cannot reach")):
            assert torch.equal(compiled(model, **options)(X), model(X))
            assert reason in reports()[-1].reason and len(reports()[-1].misses) == 2
    with pytest.raises(Exception, match="unknown option 'sever'"):
        compiled(model, sever="x")(X)


def test_threads(model: Net) -> None:
    run = compiled(model)
    run(X)

    def repeat(x: Tensor) -> None:
        with torch.no_grad():
            for _ in range(50):
                assert_same(run(x), model(x))

    with ThreadPoolExecutor(3, initializer=torch.set_num_threads, initargs=[1]) as pool:
        list(pool.map(repeat, [torch.randn_like(X) for _ in range(3)]))
    assert_all_hit(2)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="a runner needs a core for each thread")
def test_kernels_have_as_many_threads_as_pytorch(model: Net) -> None:
    torch.set_num_threads(2)
    try:
        tune_once(model, X)
        assert_same(compiled(model)(X), model(X))
    finally:
        torch.set_num_threads(1)
    assert [layer.record.threads for layer in layers()] == [2, 2]


def test_an_export_serves_the_wanted_thread_count_or_else_another() -> None:
    def dense(threads):
        return tunerd.Workload("dense", "m=1,n=2,k=3", threads=threads)

    kernels = [SimpleNamespace(record=dense(threads)) for threads in (1, 4)]
    chosen = _backend._exported([dense(4), dense(1), dense(2)], kernels)
    assert [kernel.record.threads for kernel in chosen] == [4, 1, 1]


def test_a_kernel_takes_pytorchs_tensors() -> None:
    kernel = tunerd.best("dense", "m=2,n=3,k=4", epilogue="bias", target="cpu")
    head, x = nn.Linear(4, 3), torch.randn(4, 3)[:, 1:].T
    assert_same(kernel(x, head.weight, bias=head.bias), head(x))
    emptied = torch.randn(2, 4)
    emptied.untyped_storage().resize_(0)
    for wrong in (x.double(), x.to("meta"), x.to_sparse(), x.contiguous().to_mkldnn(), emptied):
        with pytest.raises(tunerd.TensorError):
            kernel(wrong, head.weight, bias=head.bias)
    with pytest.raises(tunerd.TensorError, match="may share memory"):
        kernel(x, head.weight, bias=head.bias, out=torch.empty(3).expand(2, 3))
