"""One launch that the launch benchmark times: `serve.py NAME FOLDER`. It prints a line of JSON."""

from __future__ import annotations

import hashlib
import importlib
import json
import os
import re
import sys
import time
import zlib  # noqa: F401  (Paddle 2.6 breaks it unless it is imported first.)
from typing import Any, Callable

Predict = Callable[[], Any]

os.environ["PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK"] = "True"  # the models are local
IMPORTS = {"resnet152": ["paddle"], "openvino": ["openvino"]}


def resnet152(folder: str) -> Predict:
    from paddle import inference

    (program,) = (name for name in os.listdir(folder) if name.endswith((".json", ".pdmodel")))
    config = inference.Config(f"{folder}/{program}", f"{folder}/inference.pdiparams")
    predictor = inference.create_predictor(config)

    def predict() -> Any:
        predictor.get_input_handle("x").copy_from_cpu(_photo())
        predictor.run()
        return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu().tolist()

    return predict


def openvino(folder: str) -> Predict:
    """It reads the `.pdmodel` of Paddle 2, and has a cache of its own."""
    core = sys.modules["openvino"].Core()
    settings = {"CACHE_DIR": os.environ.get("OPENVINO_CACHE", ""), "INFERENCE_NUM_THREADS": "1"}
    model = core.compile_model(f"{folder}/inference.pdmodel", "CPU", settings)
    return lambda: model(_photo())[0].tolist()


def ocr(folder: str, size: str) -> Predict:
    import numpy

    stages = {
        "text_detection": f"PP-OCRv5_{size}_det",
        "textline_orientation": "PP-LCNet_x1_0_textline_ori",
        "text_recognition": f"PP-OCRv5_{size}_rec",
    }
    reader = sys.modules["paddleocr"].PaddleOCR(
        use_doc_orientation_classify=False,
        use_doc_unwarping=False,
        cpu_threads=1,
        **{f"{stage}_model_name": name for stage, name in stages.items()},
        **{f"{stage}_model_dir": f"{folder}/{name}" for stage, name in stages.items()},
    )
    page = numpy.full((128, 256, 3), 255, "uint8")
    page[24:44, 16:220] = page[76:96, 16:150] = 0

    def predict() -> Any:
        (read,) = reader.predict(page)
        assert len(read["rec_texts"]) == 2, "each stage must take part"
        return read["rec_texts"], list(map(float, read["rec_scores"]))

    return predict


def _photo() -> Any:
    import numpy

    return numpy.random.default_rng(0).random((1, 3, 224, 224), "float32")


def _peak_bytes() -> int:
    with open("/proc/self/status") as status:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status.read())[0])


if __name__ == "__main__":
    name, folder = sys.argv[1:]
    for package in IMPORTS.get(name, ["paddleocr", "paddle"]):
        importlib.import_module(package)
    seen: dict[str, Any] = {"imported_at": time.time(), "imported_bytes": _peak_bytes()}
    predict = ocr(folder, name[4:]) if name.startswith("ocr-") else globals()[name](folder)
    first = predict()
    seen.update(answered_at=time.time(), peak_bytes=_peak_bytes())
    second = predict()
    seen["second_seconds"] = time.time() - seen["answered_at"]
    seen["answers"] = hashlib.sha1(repr((first, second)).encode()).hexdigest()
    print("\n" + json.dumps(seen))
