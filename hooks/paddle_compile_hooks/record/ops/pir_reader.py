"""Copies a PIR op into plain data. Each call into C++ counts here: a whole op takes some 60 µs."""

from __future__ import annotations

import re
import sys
from typing import Any, Optional, Sequence, Tuple

from paddle_compile_hooks.record.hazards import Watch
from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.record.timing import Timing
from paddle_compile_hooks.shared import records

Making = Tuple[int, int, Optional[int], Optional[int], str]  # start, time, site, span and scope
Form = Tuple[str, Sequence[Optional[int]], int]  # an op's type, its tensors and its attributes

MAX_RECENT_BLOCKS = 16
MAX_FORMS, MAX_FORM_LENGTH = 1000, 2000
_UNKNOWN = (sys.maxsize, 0)

_TENSOR = re.compile(r"[\w.]*(?:tensor|selectedrows)<((?:-?\d+x)*)(\w+)>")
_DTYPES = {"b": "bool", "f": "float", "bf": "bfloat", "i": "int", "u": "uint", "c": "complex"}


class PirReader:
    def __init__(self, recorder: Recorder, watch: Watch | None, timing: Timing | None) -> None:
        self._inference_of = timing.inference_of if timing else None
        self._watch = watch
        self._recorder = recorder
        self._declared: set[int] = set()
        # Block → its size and number. The blocks are never read: C++ may have freed them.
        self._recent: dict[Any, tuple[int, int]] = {}
        self._forms: dict[str, Form] = {}  # by the op's text
        recorder.on_restart += [self._declared.clear, self._recent.clear, self._forms.clear]

    def block_number(self, block: Any) -> int:
        """Negative, to stay apart from the legacy blocks' numbers. A block has no id of its own."""
        number: int = -block.parent_op.id()
        if number not in self._declared:
            self._declared.add(number)
            self._recorder.emit(records.Block(number, -block.program.global_block().parent_op.id()))
        return number

    def read(
        self, op: Any, number: int, making: Making, results: Sequence[Any] | None = None
    ) -> None:
        block = op.get_parent_block()
        size = len(block)
        last_size, block_number = self._recent.get(block, _UNKNOWN)
        if size < last_size:  # a smaller block at the same address is a new one
            block_number = self.block_number(block)
            if len(self._recent) > MAX_RECENT_BLOCKS:
                self._recent.clear()
        self._recent[block] = (size, block_number)
        results = results or op.results()
        inputs = [value.hash() for value in op.operands_source()]
        outputs = [value.hash() for value in results]
        # Printing is several times quicker than asking for the attributes. Most texts recur.
        printed = "" if op.num_regions() else str(op)
        kind, tensors, attributes = self._forms.get(printed) or self._form(op, printed, results)
        start, spent, site, span, scope = making
        inferring = (self._inference_of(number) or None) if self._inference_of else None
        self._recorder.add_op(
            records.Op(number, kind, start, spent, inferring, block_number, size, site, span,
                       scope, inputs, outputs, tensors, attributes)
        )  # fmt: skip
        if self._watch is not None and kind in self._watch.op_types:
            self._watch.on_op(op)

    def _form(self, op: Any, printed: str, results: Sequence[Any]) -> Form:
        recorder = self._recorder
        tensors: list[int | None] = []
        for value in results:
            text = str(value.type())
            tensor = recorder.tensors.get(text)
            tensors.append(recorder.add_tensor(text, *_parse(text)) if tensor is None else tensor)
        attributes = recorder.attributes(printed.partition(" {")[2].rpartition("} :")[0])
        form = (op.name(), tensors, attributes)
        if len(self._forms) > MAX_FORMS:
            self._forms.clear()
        if 0 < len(printed) < MAX_FORM_LENGTH:
            self._forms[printed] = form
        return form


def _parse(text: str) -> tuple[list[int] | None, str | None]:
    """`tensor<4x-1xf32>` → `[4, -1]` and `float32`."""
    match = _TENSOR.fullmatch(text)
    if match is None:
        return None, None
    dtype = re.sub(r"^[a-z]+(?=\d*$)", lambda kind: _DTYPES.get(kind[0], kind[0]), match[2])
    return [int(size) for size in match[1].split("x")[:-1]], dtype
