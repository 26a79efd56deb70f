"""Exports models to ONNX as PyTorch and ONNX Runtime's quantiser write them, with random weights.

    python export_models.py FOLDER [NAME...]

Needs the packages of .ci/pytorch-environment.yml. A file that is already in FOLDER is kept.
"""

import argparse
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from onnxruntime import quantization

IMAGE = (1, 3, 224, 224)
TOKENS = (1, 128)


class EncoderLayer(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = (torch.nn.Linear(width, width) for _ in range(4))
        self.widen = torch.nn.Linear(width, 4 * width)
        self.narrow = torch.nn.Linear(4 * width, width)
        self.attention_norm, self.output_norm = (torch.nn.LayerNorm(width) for _ in range(2))

    def forward(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        batch, length, width = x.shape
        query, key, value = (
            project(x).view(batch, length, self.heads, -1).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        scores = query @ key.transpose(2, 3) / math.sqrt(self.query.in_features // self.heads) + mask
        context = (scores.softmax(-1) @ value).transpose(1, 2).reshape(batch, length, width)
        x = self.attention_norm(self.output(context) + x)
        return self.output_norm(self.narrow(torch.nn.functional.gelu(self.widen(x))) + x)


class Encoder(torch.nn.Module):  # type: ignore[misc]
    """Layers of BERT-base's sizes, but fewer of them and a smaller vocabulary, which change no task's shape."""

    def __init__(self, layers: int = 2, width: int = 768, heads: int = 12) -> None:
        super().__init__()
        self.words = torch.nn.Embedding(1000, width)
        self.positions = torch.nn.Embedding(512, width)
        self.register_buffer("position_ids", torch.arange(512).unsqueeze(0))
        self.norm = torch.nn.LayerNorm(width)
        self.layers = torch.nn.ModuleList(EncoderLayer(width, heads) for _ in range(layers))
        self.pooler = torch.nn.Linear(width, width)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        batch, length = input_ids.shape
        x = self.norm(self.words(input_ids) + self.positions(self.position_ids[:, :length].expand(batch, -1)))
        mask = (1.0 - attention_mask[:, None, None, :].expand(batch, 1, length, length).float()) * -1e4
        for layer in self.layers:
            x = layer(x, mask)
        return self.pooler(x[:, 0]).tanh()


def export(
    model: torch.nn.Module, inputs: dict[str, torch.Tensor], path: Path, dynamo: bool, axes: list[str], **flags: Any
) -> None:
    """`axes` names the leading dimensions of every input that are left symbolic."""
    symbolic = dict(enumerate(axes))
    if axes and dynamo:
        flags["dynamic_shapes"] = [symbolic for _ in inputs]
    elif axes:
        flags["dynamic_axes"] = {name: symbolic for name in inputs}
    torch.onnx.export(
        model.eval(), tuple(inputs.values()), path, input_names=list(inputs), dynamo=dynamo, verbose=False, **flags
    )


def resnet(path: Path, depth: int, dynamo: bool = False, dynamic: bool = False, **flags: Any) -> None:
    # The dynamo exporter takes a size of 1 for a constant.
    images = torch.rand(2 if dynamic else 1, *IMAGE[1:])
    model = torchvision.models.get_model(f"resnet{depth}")
    # As after training. One exporter drops biases of zero, and the other shares them in a way that fails the quantiser.
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            torch.nn.init.normal_(norm.bias, std=0.1)
    export(model, {"input": images}, path, dynamo, ["batch"] if dynamic else [], **flags)


def bert(path: Path, dynamo: bool = False, dynamic: bool = False, **flags: Any) -> None:
    shape = (2, 16) if dynamic else TOKENS
    inputs = {name: torch.ones(shape, dtype=torch.int64) for name in ("input_ids", "attention_mask")}
    export(Encoder(), inputs, path, dynamo, ["batch", "sequence"] if dynamic else [], **flags)


class RandomImage(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self) -> None:
        self.batches = iter([{"input": np.random.default_rng(0).standard_normal(IMAGE, dtype=np.float32)}])

    def get_next(self) -> dict[str, Any] | None:
        return next(self.batches, None)


def quantized_resnet50(path: Path, **flags: Any) -> None:
    quantization.quantize_static(made(path.parent, "resnet50"), path, RandomImage(), **flags)


def quantized_bert(path: Path) -> None:
    quantization.quantize_dynamic(made(path.parent, "bert"), path)


OPERATORS = quantization.QuantFormat.QOperator
SYMMETRIC = {"ActivationSymmetric": True}
MODELS: dict[str, Callable[[Path], None]] = {
    "resnet18": partial(resnet, depth=18),
    "resnet18_unfolded": partial(resnet, depth=18, dynamic=True, do_constant_folding=False),
    "resnet18_dynamo": partial(resnet, depth=18, dynamo=True, dynamic=True),
    "resnet50": partial(resnet, depth=50),
    "resnet50_qdq": quantized_resnet50,
    "resnet50_qdq_symmetric": partial(quantized_resnet50, per_channel=True, extra_options=SYMMETRIC),
    "resnet50_qoperator": partial(
        quantized_resnet50, quant_format=OPERATORS, activation_type=quantization.QuantType.QUInt8
    ),
    "resnet50_qoperator_symmetric": partial(quantized_resnet50, quant_format=OPERATORS, extra_options=SYMMETRIC),
    "bert": bert,
    "bert_dynamic": partial(bert, dynamic=True, opset_version=14),
    "bert_dynamo": partial(bert, dynamo=True, dynamic=True),
    "bert_integer": quantized_bert,
}


def made(folder: Path, name: str) -> Path:
    path = folder / f"{name}.onnx"
    if not path.exists():
        torch.manual_seed(0)
        MODELS[name](path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="name", choices=list(MODELS), help="of %(choices)s; default: all")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or MODELS:
        print(made(arguments.folder, name), flush=True)


if __name__ == "__main__":
    main()
