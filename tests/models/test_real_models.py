"""The tasks of the models of bench/models/export_models.py, against the architectures' definitions.

Run by .ci/parts/onnx-models, which puts `tune` on the PATH and the models in $TUNERD_MODELS.
"""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import onnx
import pytest

FOLDER = Path(os.environ["TUNERD_MODELS"])
Task = tuple[str, str, str]  # Shape, dtype and epilogue.


def tasks_of(name: str, *flags: str) -> tuple[Counter[Task], list[dict[str, str]]]:
    path = FOLDER / f"{name}.onnx"
    found = json.loads(subprocess.check_output(["tune", "tasks", "--model", path, "--json", *flags]))
    named = [node for task in found["tasks"] for node in task["nodes"] + task["fused"]]
    named += [each["node"] for each in found["skipped"]]
    nodes = onnx.load(path, load_external_data=False).graph.node
    assert sorted(named) == sorted(node.name or f"{node.op_type}:{node.output[0]}" for node in nodes)
    counts = {(task["shape"], task["dtype"], task["epilogue"]): task["count"] for task in found["tasks"]}
    assert len(counts) == len(found["tasks"])
    return Counter(counts), found["skipped"]


def dense(m: int, n: int, k: int, batch: int = 1) -> str:
    return f"m={m},n={n},k={k},batch={batch}"


def resnet(depth: int, n: int = 1) -> list[Task]:
    def conv(c: int, size: int, k: int, taps: int, stride: int, epilogue: str) -> Task:
        window = f"r={taps},s={taps},stride={stride},pad={taps // 2},dilation=1,groups=1"
        return f"n={n},c={c},h={size},w={size},k={k},{window}", "f32", epilogue

    calls = [conv(3, 224, 64, 7, 2, "bias,relu")]
    c, size = 64, 56
    for stage, blocks in enumerate([2, 2, 2, 2] if depth == 18 else [3, 4, 6, 3]):
        width = 64 << stage
        k = width if depth == 18 else 4 * width
        for block in range(blocks):
            stride = 2 if stage > 0 and block == 0 else 1
            if depth == 18:
                calls.append(conv(c, size, width, 3, stride, "bias,relu"))
            else:
                calls += [conv(c, size, width, 1, 1, "bias,relu"), conv(width, size, width, 3, stride, "bias,relu")]
            calls.append(conv(width, size // stride, k, 3 if depth == 18 else 1, 1, "bias,add,relu"))
            if c != k:
                calls.append(conv(c, size, k, 1, stride, "bias"))
            c, size = k, size // stride
    return [*calls, (dense(n, 1000, c), "f32", "bias")]


def encoder(batch: int, length: int) -> list[Task]:
    m = batch * length
    layer = [
        *[(dense(m, 768, 768), "f32", "bias")] * 3,
        (dense(length, length, 64, 12 * batch), "f32", ""),
        (dense(length, 64, length, 12 * batch), "f32", ""),
        (dense(m, 768, 768), "f32", "bias,add"),
        (dense(m, 3072, 768), "f32", "bias,gelu"),
        (dense(m, 768, 3072), "f32", "bias,add"),
    ]
    return [*layer, *layer, (dense(batch, 768, 768), "f32", "bias")]


def in_int8(calls: list[Task]) -> list[Task]:
    return [(shape, "int8", "bias") if epilogue else (shape, dtype, epilogue) for shape, dtype, epilogue in calls]


@pytest.mark.parametrize(
    ("name", "flags", "calls"),
    [
        ("resnet18", [], resnet(18)),
        ("resnet18", ["--dtype", "f16"], [(shape, "f16", epilogue) for shape, _, epilogue in resnet(18)]),
        ("resnet18_unfolded", ["--input-shape", "input=4x3x224x224"], resnet(18, n=4)),
        ("resnet18_dynamo", ["--input-shape", "input=1x3x224x224"], resnet(18)),
        ("resnet50", [], resnet(50)),
        ("resnet50_qdq_symmetric", [], in_int8(resnet(50))),
        ("resnet50_qoperator_symmetric", [], in_int8(resnet(50))),
        ("bert", [], encoder(1, 128)),
        ("bert_dynamic", ["--input-shape", "input_ids=3x40"], encoder(3, 40)),
        ("bert_dynamo", ["--input-shape", "input_ids=3x40", "--input-shape", "attention_mask=3x40"], encoder(3, 40)),
        ("bert_integer", [], in_int8(encoder(1, 128))),
    ],
)
def test_every_product_is_a_task(name: str, flags: list[str], calls: list[Task]) -> None:
    assert tasks_of(name, *flags)[0] == Counter(calls)


@pytest.mark.parametrize("name", ["resnet50_qdq", "resnet50_qoperator"])
def test_default_zero_points_lose_only_padded_convolutions(name: str) -> None:
    tasks, skipped = tasks_of(name)
    assert tasks == Counter(call for call in in_int8(resnet(50)) if "pad=0" in call[0] or "pad" not in call[0])
    lost = [each["reason"] for each in skipped if each["op"].endswith("Conv")]
    assert len(lost) == 17
    assert all("ActivationSymmetric" in reason for reason in lost)
