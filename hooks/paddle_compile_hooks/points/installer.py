"""Puts the hooks of the tables on the installed Paddle."""

from __future__ import annotations

import functools
import sys
from types import ModuleType
from typing import Any, Callable

from paddle_compile_hooks import faults, records
from paddle_compile_hooks.imports import ImportWatcher, paddle_has
from paddle_compile_hooks.ops.legacy import LegacyOps
from paddle_compile_hooks.ops.pir import PirOps
from paddle_compile_hooks.ops.pir_reader import PirReader
from paddle_compile_hooks.patching import Patches, resolve
from paddle_compile_hooks.points.spans import Spans
from paddle_compile_hooks.points.table import ACCESSORS, POINTS, Accessor
from paddle_compile_hooks.recorder import Recorder
from paddle_compile_hooks.rescans import Measure, Rescans
from paddle_compile_hooks.runs import Runs, op_count
from paddle_compile_hooks.wrappers import Function

GRAPH_BREAKS = "jit.sot.utils.info_collector:BreakGraphReasonInfo.collect_break_graph_reason"
EAGER_CONTEXT = "_functional_dygraph_context_manager"  # set until `enable_static()`
NEWEST = (3, 3)

Wrap = Callable[[Function], Function]


def release_of(paddle: Any) -> tuple[int, int]:
    """A build from source calls itself 0.0.0."""
    major, minor = map(int, paddle.__version__.split(".")[:2])
    return (major, minor) if major else NEWEST


class Installer:
    def __init__(
        self, paddle: Any, recorder: Recorder, patches: Patches, imports: ImportWatcher
    ) -> None:
        self._paddle = paddle
        self._recorder = recorder
        self._patches = patches
        self._imports = imports
        self._release = release_of(paddle)
        self._base = "paddle.base" if self._release >= (2, 6) else "paddle.fluid"
        self._functions: list[tuple[Function, Function]] = []
        self.readers: list[LegacyOps | PirReader] = []

    def install(self, runs: Runs) -> None:
        framework = sys.modules[f"{self._base}.framework"]
        self._recorder.in_dygraph = getattr(
            framework, "_non_static_mode", framework.in_dygraph_mode
        )
        mode = getattr(framework, "global_var", None) or sys.modules[f"{self._base}.dygraph.base"]
        self._recorder.is_eager_job = lambda: getattr(mode, EAGER_CONTEXT, None) is not None
        has_pir = self._release >= (3, 0)
        # PIR's ops keep their own ids, and one process may build both kinds.
        legacy = LegacyOps(self._recorder, framework, 10**9 if has_pir else 0)
        self.readers.append(legacy)
        parts: list[Runs | LegacyOps | PirOps] = [legacy, runs]
        if has_pir:
            pir = PirOps(self._recorder, framework, self._paddle.base.libpaddle)
            self.readers.append(pir.reader)
            parts.append(pir)
        for hooks in parts:
            with faults.contained(f"installing {type(hooks).__name__}"):
                hooks.install(self._patches)

        spans, rescans = Spans(self._recorder, runs), Rescans(self._recorder)
        for point in POINTS:
            if point.since <= self._release < point.before:
                self._hook(point.target, functools.partial(spans.spanning, point=point))
        for accessor in ACCESSORS:
            if accessor.since <= self._release:
                self._hook(accessor.target, self._counter(rescans, accessor))
        if has_pir:
            self._hook(GRAPH_BREAKS, spans.noting_graph_breaks)
        self._rebind_functions()

    def _counter(self, rescans: Rescans, accessor: Accessor) -> Wrap:
        in_pir, owner = ".pir:" in accessor.target, accessor.target.split(":")[1].split(".")[0]
        size_and_block: Measure = {
            "Block": lambda block: (len(block if in_pir else block.ops), block),
            "Program": lambda program: (op_count(program), program.global_block()),
            "BlockDesc": lambda desc: (desc.op_size(), desc),
            "ProgramDesc": lambda desc: (desc.block(0).op_size(), desc),
        }[owner]
        number = id if owner.endswith("Desc") else self.readers[in_pir].block_number
        return lambda original: rescans.counted(original, accessor.name, size_and_block, number)

    def _hook(self, target: str, wrap: Wrap) -> None:
        name, path = f"paddle.{target}".replace("paddle.base", self._base, 1).split(":")
        if name in sys.modules:
            self._replace(sys.modules[name], path, wrap)
        elif paddle_has(name):
            self._imports.when_imported(name, lambda module: self._replace_late(module, path, wrap))
        else:
            self._note_missing(name, path)

    def _replace_late(self, module: ModuleType, path: str, wrap: Wrap) -> None:
        self._replace(module, path, wrap)
        self._rebind_functions()

    def _replace(self, module: ModuleType, path: str, wrap: Wrap) -> None:
        try:
            owner, name = resolve(module, path)
            original = getattr(owner, name)
        except AttributeError:
            self._note_missing(module.__name__, path)
            return
        with faults.contained(f"hooking {module.__name__}.{path}"):
            if owner is module:
                self._functions.append((original, wrap(original)))
            elif isinstance(original, property) and original.fget is not None:
                self._patches.set(owner, name, property(wrap(original.fget), original.fset))
            elif isinstance(vars(owner).get(name), staticmethod):
                self._patches.set(owner, name, staticmethod(wrap(original)))
            else:
                self._patches.set(owner, name, wrap(original))

    def _rebind_functions(self) -> None:
        """All at once, since each pass looks through all of Paddle's modules."""
        self._patches.set_everywhere(self._functions)
        self._functions.clear()

    def _note_missing(self, module: str, path: str) -> None:
        version = self._paddle.__version__
        self._recorder.emit(records.NOTE, f"Paddle {version} has no {module}.{path} to hook")
