"""`append_backward` searches only a gradient's writers for the last one."""

from paddle_compile_hooks.accelerate.fixes.legacy.writers import Writers
from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_APPEND = "paddle.base.backward:append_backward"


def apply(patches: Patches) -> None:
    edits = {
        "params_and_grads = []": "params_and_grads = []; writers = {index}()",
        "reversed(ops)": "reversed(writers.of(g.name, ops))",
    }
    rewrite(patches, _APPEND, edits, index=Writers)


RELIES_ON = (_APPEND, "paddle.base.framework:Operator.output_arg_names")
