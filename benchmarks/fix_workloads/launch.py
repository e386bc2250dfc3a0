"""The workloads of the fixes that come before Paddle."""

from __future__ import annotations

import importlib
import os
import tempfile
from functools import partial
from typing import Callable


def recogniser_settings(characters: int) -> Callable[[], object]:
    os.environ["PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK"] = "True"
    reader = importlib.import_module("paddlex.inference.utils.io").YAMLReader()
    path = os.path.join(tempfile.gettempdir(), "inference.yml")
    with open(path, "w", encoding="utf-8") as file:
        file.write("character_dict:\n")
        file.writelines(f"- {chr(0x4E00 + index)}\n" for index in range(characters))
    return lambda: reader.read(path)


WORKLOADS: dict[str, Callable[[], object]] = {
    "import-collection": partial(importlib.import_module, "paddle"),
    "yaml-loader": partial(recogniser_settings, 18_383),  # as many as PP-OCRv5 knows
}
