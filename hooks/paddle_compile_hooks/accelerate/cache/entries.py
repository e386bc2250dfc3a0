"""Makes a predictor from an entry, and an entry from a predictor.

Weights go straight between a predictor's tensors and the file, so no second copy is ever held.
"""

from __future__ import annotations

import ctypes
import re
from types import ModuleType
from typing import IO, Any, Iterable, NamedTuple, Sequence

from paddle_compile_hooks.accelerate.cache import Unsuitable, native, pir
from paddle_compile_hooks.accelerate.cache.key import Model
from paddle_compile_hooks.accelerate.cache.native import Start, borrowed
from paddle_compile_hooks.accelerate.cache.pure_ops import not_known_as_pure
from paddle_compile_hooks.accelerate.cache.store import Entry, in_parallel
from paddle_compile_hooks.runtime import system
from paddle_compile_hooks.runtime.wrappers import Function
from paddle_compile_hooks.shared import capabilities

# A hit hashes the model, and then checksums the entry, which takes about as long again.
HIT_COST_IN_HASHES = 2
# That costs a model of this size too little to notice, so no clock decides whether it is stored.
ALWAYS_STORED_BYTES = 20e6

_PROGRAM_BLOB, _FIRST_WEIGHT_BLOB = 0, 1
_CHANNELS_LAST = re.compile(rb"ND?H?WC|NLC")  # Paddle then turns the axes of oneDNN's tensors


class Maker(NamedTuple):
    """Makes the predictors of one model."""

    create: Function  # Paddle's `create_predictor`
    generation: ModuleType  # `pir` or `legacy`
    is_translated: bool
    model: Model

    def optimise(self, config: Any) -> Start:
        """Has Paddle make the predictor as usual, and keeps its program after the passes."""
        with system.nameless_file() as saved:
            start = self._start(config, save_to=saved)
            if start.is_optimised:
                start.optimised_program = self.generation.program_of(start, saved)
        return start

    def contents(self, start: Start) -> tuple[dict[str, Any], list[memoryview]]:
        """Returns what an entry's header says of its weights, and its blobs."""
        program = start.optimised_program
        if not program:
            raise Unsuitable("its Config leaves out the pass at which the program is stored")
        doubtful = ", ".join(not_known_as_pure(start.folded_ops))
        if doubtful:
            raise Unsuitable(f"Paddle folds {doubtful}, which may depend on more than the model")
        self._check_that_it_pays(start)
        tensors = _tensors_in(start.scope, self.generation.weight_names(start, program))
        has_channels_last = bool(_CHANNELS_LAST.search(program))
        if not all(_is_plain(tensor, has_channels_last) for tensor in tensors.values()):
            raise Unsuitable("Paddle keeps one of its weights in an order of its own")
        # Paddle loads a translated program's weights itself, and frees those that it folds.
        loaded = _names_in(start.loaded_scope) - pir.LISTS if self.is_translated else set()
        # PIR's executor looks up those of its own scope as it is made, before they are filled.
        local = _names_in(start.scope) if self.generation is pir else set()
        header = {
            "weights": [(name, int(each._dtype()), each.shape()) for name, each in tensors.items()],
            "local": sorted(tensors.keys() & local),
            "freed": sorted(loaded - _tensors_in(start.loaded_scope, loaded).keys()),
        }
        return header, [memoryview(program), *map(_bytes_of, tensors.values())]

    def check_reads_back(self, config: Any, header: dict[str, Any], live: Start) -> None:
        """Starts a predictor with no weights from the program, and compares it to the live one."""

        def describe(start: Start) -> Any:
            names = start.predictor.get_input_names(), start.predictor.get_output_names()
            return names, self.generation.description_of(start)

        trial = self._start_from(config, live.optimised_program, header, is_trial=True)
        if describe(trial) != describe(live):
            raise Unsuitable("Paddle does not read its optimised program back as it was written")

    def load(self, config: Any, entry: Entry) -> Any:
        start = self._start_from(config, entry.read(_PROGRAM_BLOB), entry.header, is_trial=False)
        if self.is_translated:
            for tensor in _tensors_in(start.loaded_scope, entry.header["freed"]).values():
                tensor._clear()
        buffers = _allocate(start.scope, entry.header["weights"])
        in_parallel(lambda blob: entry.read_into(*blob), enumerate(buffers, _FIRST_WEIGHT_BLOB))
        return start.predictor

    def _check_that_it_pays(self, start: Start) -> None:
        cost = HIT_COST_IN_HASHES * self.model.hash_seconds
        if self.model.size > ALWAYS_STORED_BYTES and start.pass_seconds < cost:
            raise Unsuitable(
                f"a hit would not pay: it would save {start.pass_seconds:.2f} s of passes, "
                f"and spend about {cost:.2f} s on checking {self.model.size / 1e6:,.0f} MB"
            )

    def _start_from(
        self, config: Any, program: bytes, header: dict[str, Any], is_trial: bool
    ) -> Start:
        with system.nameless_file() as stored:
            stored.write(program)
            stored.flush()
            return self._start(config, is_trial, header["local"], stored_file=stored)

    def _start(
        self, config: Any, is_trial: bool = False, weights: Sequence[str] = (), **files: IO[bytes]
    ) -> Start:
        files.update(program_file=self.model.program, weights_file=self.model.weights)
        return Start(self.is_translated, is_trial, weights, **files).run(self.create, config)


def _tensors_in(scope_address: int, names: Iterable[str]) -> dict[str, Any]:
    """Returns the tensors of those names that hold numbers, in a scope or its parents."""
    with borrowed(capabilities.core()._Scope, scope_address) as scope:
        variables = {name: scope.find_var(name) for name in sorted(names)}
    tensors = {name: each.get_tensor() for name, each in variables.items() if each is not None}
    return {name: tensor for name, tensor in tensors.items() if tensor._is_initialized()}


def _names_in(scope_address: int) -> set[str]:
    """Returns the names of a scope's variables, without those of its parents."""
    with borrowed(capabilities.core()._Scope, scope_address) as scope:
        return set(scope.local_var_names())


def _allocate(scope_address: int, weights: Iterable[Sequence[Any]]) -> list[memoryview]:
    """Returns the memory of a tensor for each weight's name, type and shape."""
    core, buffers = capabilities.core(), []
    with borrowed(core._Scope, scope_address) as scope:
        for name, dtype, shape in weights:
            tensor = (scope.find_var(name) or scope.var(name)).get_tensor()
            tensor._set_dims(shape)
            tensor._mutable_data(core.CPUPlace(), core.VarDesc.VarType(dtype))
            buffers.append(_bytes_of(tensor))
    return buffers


def _bytes_of(tensor: Any) -> memoryview:
    size = tensor._numel() * capabilities.core().size_of_dtype(tensor._dtype())
    if not size:
        return memoryview(bytearray())
    return memoryview((ctypes.c_char * size).from_address(tensor._ptr())).cast("B")


def _is_plain(tensor: Any, has_channels_last: bool) -> bool:
    """Tells whether its type, its shape and its bytes are all there is to a tensor."""
    if tensor.lod() or not native.is_contiguous(tensor):
        return False
    if tensor._layout() != "ONEDNN" or has_channels_last:
        return bool(tensor._layout() == "NCHW")
    # oneDNN has only one order for a tensor with one long axis, such as a folded bias.
    return sum(size > 1 for size in tensor.shape()) <= 1 or native.is_row_major(tensor)
