"""Makes a predictor from an entry, and an entry from a predictor."""

from __future__ import annotations

import re
from types import ModuleType
from typing import IO, Any, NamedTuple

from paddle_compile_hooks.accelerate.cache import Declined, pir, weights
from paddle_compile_hooks.accelerate.cache.key import Model
from paddle_compile_hooks.accelerate.cache.native import Start, memory_file
from paddle_compile_hooks.accelerate.cache.store import Entry
from paddle_compile_hooks.runtime.wrappers import Function
from paddle_compile_hooks.shared import capabilities

_PROGRAM_BLOB, _FIRST_WEIGHT_BLOB = 0, 1


class Optimised(NamedTuple):
    """A predictor that Paddle has made as usual, and what was seen of it meanwhile."""

    predictor: Any
    start: Start
    program: bytes
    description: Any
    is_random: bool


class Maker(NamedTuple):
    create: Function  # Paddle's `create_predictor`
    generation: ModuleType  # `pir` or `legacy`
    is_translated: bool
    model: Model

    def optimise(self, config: Any) -> Optimised:
        before = _generator_state()
        with memory_file() as saved, memory_file() as described:
            start = self._start([], save_to=saved, describe_to=described)
            predictor = start.run(self.create, config)
            is_random = _generator_state() != before
            if not start.is_optimised:
                return Optimised(predictor, start, b"", None, is_random)
            program = self.generation.program_of(start, saved)
            description = self.generation.description_of(start, described)
        return Optimised(predictor, start, program, description, is_random)

    def contents(self, live: Optimised) -> tuple[dict[str, Any], list[memoryview]]:
        """What the entry's header says of its weights, and its blobs."""
        if not live.program:
            raise Declined("its Config leaves out the pass at which the program is stored")
        if live.is_random:
            raise Declined("Paddle draws random numbers as it optimises it")
        tensors = self._tensors(live.start, live.program)
        freed: set[str] = set()
        if self.is_translated:
            # Paddle loads the model's own weights, and frees those that it folds.
            loaded = weights.own_names(live.start.loaded_scope) - pir.LISTS
            freed = loaded - weights.tensors_in(live.start.loaded_scope, loaded).keys()
            folded = weights.own_names(live.start.scope)
            tensors = {name: tensor for name, tensor in tensors.items() if name in folded}
        blobs = [memoryview(live.program), *map(weights.bytes_of, tensors.values())]
        return {"weights": weights.table_of(tensors), "freed": sorted(freed)}, blobs

    def load(self, config: Any, entry: Entry) -> Any:
        predictor, _ = self._load(config, entry, None)
        if self.is_translated:
            self.model.check_unchanged()
        return predictor

    def load_back(self, config: Any, entry: Entry, live: Optimised) -> Any:
        """As `load`, but raises `Declined` unless the result is equal to the live predictor."""
        with memory_file() as described:
            predictor, start = self._load(config, entry, described)
            description = self.generation.description_of(start, described)
        names = [
            (each.get_input_names(), each.get_output_names())
            for each in (predictor, live.predictor)
        ]
        if description != live.description or names[0] != names[1]:
            raise Declined("Paddle does not read its optimised program back as it was written")
        ours, paddles = (self._tensors(each, live.program) for each in (start, live.start))
        if not weights.are_equal(ours, paddles, live.program):
            raise Declined("its weights are not the same when they are read back")
        return predictor

    def _load(self, config: Any, entry: Entry, described: IO[bytes] | None) -> tuple[Any, Start]:
        table = [weights.Weight(*row) for row in entry.header["weights"]]
        with memory_file(entry.read(_PROGRAM_BLOB)) as program:
            names = [weight.name for weight in table]
            start = self._start(names, stored_file=program, describe_to=described)
            predictor = start.run(self.create, config)
        if self.is_translated:
            for tensor in weights.tensors_in(start.loaded_scope, entry.header["freed"]).values():
                tensor._clear()
        weights.fill(start.scope, table, entry, _FIRST_WEIGHT_BLOB)
        return predictor, start

    def _start(self, names: list[str], **files: IO[bytes] | None) -> Start:
        files.update(program_file=self.model.program, weights_file=self.model.weights)
        return Start(self.is_translated, names, **files)

    def _tensors(self, start: Start, program: bytes) -> dict[str, Any]:
        return weights.tensors_in(start.scope, self.generation.weight_names(start, program))


def _generator_state() -> str:
    state = capabilities.core().default_cpu_generator().get_state()
    return re.sub(r"0x\w+", "", str(state))  # less the address of this copy
