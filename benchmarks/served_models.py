"""Exports the models that the launch benchmark serves: `served_models.py NAME FOLDER`.

They have random weights. The stages of the OCR pipelines are backbones of `paddle.vision`, of
about the sizes of PP-OCRv5's, with heads that give what PaddleOCR expects of each.
"""

from __future__ import annotations

import json
import sys
import zlib  # noqa: F401  (Paddle 2.6 breaks it unless it is imported first.)
from pathlib import Path
from typing import Any

import paddle
from paddle import nn
from paddle.vision import models

ALPHABET = [chr(code) for code in range(0x4E00, 0x4E00 + 18_383)]  # as many as PP-OCRv5 knows

_DECODE = {"DecodeImage": {"img_mode": "BGR", "channel_first": False}}
_NORMALISE = [
    {"NormalizeImage": {"scale": 1 / 255, "mean": [0.5] * 3, "std": [0.5] * 3, "order": ""}},
    {"ToCHWImage": None},
]


class Backbone(nn.Layer):  # type: ignore[misc]
    """Gives some numbers for each column of a picture."""

    def __init__(self, is_large: bool, outputs: int) -> None:
        super().__init__()
        make = models.resnet50 if is_large else models.mobilenet_v3_small
        self.body = make(num_classes=0, with_pool=False)
        self.head = nn.Sequential(nn.Linear(2048 if is_large else 576, 120), nn.LayerNorm(120))
        self.out = nn.Linear(120, outputs)

    def columns(self, image: Any) -> Any:
        return self.out(self.head(self.body(image).mean(2).transpose([0, 2, 1])))


class Detector(Backbone):
    def forward(self, image: Any) -> Any:
        darkness = -nn.functional.avg_pool2d(image.mean(1, keepdim=True), 3, 1, 1)
        return nn.functional.sigmoid(8 * darkness + self.columns(image).mean().tanh())


class Classifier(Backbone):
    def forward(self, image: Any) -> Any:
        return nn.functional.softmax(self.columns(image).mean(1))


class Recogniser(Backbone):
    def forward(self, image: Any) -> Any:
        return nn.functional.softmax(40 * self.columns(image))


def save(net: Any, folder: Path, sides: list[int]) -> None:
    for norm in (layer for layer in net.sublayers() if isinstance(layer, nn.BatchNorm2D)):
        norm.weight.set_value(paddle.uniform(norm.weight.shape, min=0.6, max=1))  # as if trained
    net.eval()
    spec = paddle.static.InputSpec([-1, 3, *sides], "float32", "x")
    paddle.jit.save(net, str(folder / "inference"), [spec])


def save_stage(net: Any, folder: Path, sides: list[int], before: list[Any], after: Any) -> None:
    save(net, folder, sides)
    settings = {
        "Global": {"model_name": folder.name},
        "PreProcess": {"transform_ops": before},
        "PostProcess": after,
    }
    text = json.dumps(settings, indent=1, ensure_ascii=False)  # it is YAML too, an item a line
    (folder / "inference.yml").write_text(text, encoding="utf-8")


def save_pipeline(root: Path, size: str) -> None:
    is_large = size == "server"
    save_stage(
        Detector(is_large, 1), root / f"PP-OCRv5_{size}_det", [-1, -1],
        [_DECODE, {"DetResizeForTest": None}, *_NORMALISE], {"name": "DBPostProcess"},
    )  # fmt: skip
    save_stage(
        Classifier(False, 2), root / "PP-LCNet_x1_0_textline_ori", [80, 160],
        [{"ResizeImage": {"size": [160, 80]}}, *_NORMALISE],
        {"Topk": {"topk": 1, "label_list": ["0_degree", "180_degree"]}},
    )  # fmt: skip
    save_stage(
        Recogniser(is_large, len(ALPHABET) + 2), root / f"PP-OCRv5_{size}_rec", [48, -1],
        [_DECODE, {"RecResizeImg": {"image_shape": [3, 48, 320]}}],
        {"name": "CTCLabelDecode", "character_dict": ALPHABET},
    )  # fmt: skip


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    paddle.seed(0)
    if name.startswith("ocr-"):
        save_pipeline(folder, name.partition("-")[2])
    else:
        save(models.resnet152(), folder, [-1, -1])
