"""The executor copies its own copy of a program for the in-place pass, and then copies it back.

That pass only inserts ops. So it runs on the executor's copy, whose Python ops are listed anew.
"""

from __future__ import annotations

import re
from typing import Any

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.shared import capabilities

_APPLY = "paddle.base.executor:_apply_inplace_addto_pass"
_CALL = re.compile(r'("buffer_shared_inplace_pass"\s+)_apply_pass\(')


def _apply_in_place(program: Any, startup: Any, *pass_and_attributes: Any) -> None:
    core = capabilities.core()
    core.apply_pass(program.desc, startup.desc, *pass_and_attributes)
    for block in program.blocks:
        block.ops.clear()  # a sync cannot find an op that was inserted between two others
    program._sync_with_cpp()


def apply(patches: Patches) -> None:
    rewrite(patches, _APPLY, {_CALL: r"\1{in_place}("}, in_place=_apply_in_place)


RELIES_ON = (
    _APPLY,
    "paddle.base.executor:_ExecutorCache._get_program_and_executor",
    "paddle.base.executor:_add_feed_fetch_ops",
    "paddle.base.framework:_apply_pass",
    "paddle.base.framework:Program._rebuild_from_desc",
)
NEEDS_VERIFIED_COMMIT = True
