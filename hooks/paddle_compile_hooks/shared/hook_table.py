"""Where each release of Paddle keeps each part of compiling. To add a hook point, add a row."""

from __future__ import annotations

import re
from typing import NamedTuple

from paddle_compile_hooks.shared.capabilities import EVER, NEVER, Release
from paddle_compile_hooks.shared.records import BACKWARD, STEP


class Point(NamedTuple):
    """A function to hook, as `module:attribute`. `base` stands for `paddle.fluid` before 2.6."""

    target: str
    phase: str
    label: str
    since: Release = EVER
    before: Release = NEVER
    describe: str | None = None  # the function of `details` that notes what the call is about
    helper: bool = False  # inside another span, it is a part of that span's phase
    final: bool = False  # what the script does after it is no longer building
    starts_building: bool = True


class Accessor(NamedTuple):
    """A method or property whose cost is linear in its block or program."""

    target: str
    name: str
    since: Release = EVER


CLIPPING = "gradient clipping"
REGULARIZATION = "regularization"
UPDATE = "optimizer pass"
COMPILE = "prepare the program"
CREATE = "create the executor (passes, analysis)"
_SOT_CACHE = "jit.sot.opcode_translator.executor.executor_cache:OpcodeExecutorCache"

# fmt: off
POINTS = (
    # What `paddle.fluid` had before it moved.
    Point("base.optimizer:Optimizer.minimize", "optimizer", "minimize", before=(2, 6)),
    Point("base.optimizer:Optimizer.apply_gradients", "optimizer", "apply_gradients", before=(2, 6)),
    Point("base.optimizer:Optimizer._create_optimization_pass", "optimizer", UPDATE, before=(2, 6)),
    Point("base.optimizer:RecomputeOptimizer.backward", "backward", "recompute", before=(2, 6)),
    Point("base.clip:append_gradient_clip_ops", "optimizer", CLIPPING, before=(2, 5)),
    Point("base.clip:GradientClipBase.__call__", "optimizer", CLIPPING, (1, 8), (2, 0)),
    Point("base.clip:ClipGradBase.__call__", "optimizer", CLIPPING, (2, 0), (2, 5)),
    Point("base.regularizer:append_regularization_ops", "optimizer", REGULARIZATION, before=(2, 1)),
    Point("base.optimizer:Optimizer.append_regularization_ops", "optimizer", REGULARIZATION, (2, 2), (2, 6)),
    Point("base.contrib.mixed_precision.fp16_utils:rewrite_program", "rewrite", "AMP", before=(2, 5)),
    Point("base.contrib.mixed_precision.fp16_utils:update_role_var_grad", "rewrite", "AMP", before=(2, 5)),
    Point("base.contrib.mixed_precision.fp16_utils:cast_model_to_fp16", "rewrite", "AMP", (2, 2), (2, 5)),
    Point("base.contrib.mixed_precision.decorator:OptimizerWithMixedPrecision.apply_gradients", "optimizer", "AMP", (2, 2), (2, 5)),
    Point("base.transpiler.collective:Collective.transpile", "rewrite", "transpile", before=(2, 5)),
    Point("base.transpiler.distribute_transpiler:DistributeTranspiler.transpile", "rewrite", "transpile", before=(2, 5)),
    Point("base.transpiler.distribute_transpiler:DistributeTranspiler.get_pserver_program", "rewrite", "transpile", before=(2, 5)),
    Point("base.io:save_inference_model", "rewrite", "save_inference_model", before=(2, 6), helper=True, final=True),
    Point("base.executor:Executor._add_feed_fetch_ops", "executor", COMPILE, before=(2, 4)),
    Point("base.executor:_add_feed_fetch_ops", "executor", COMPILE, (2, 4), (2, 6)),
    Point("base.dygraph.jit:TracedLayer.trace", "to_static", "TracedLayer.trace", before=(2, 5)),
    Point("base.dygraph.jit:save", "to_static", "jit.save", (2, 0), (2, 5), "exported"),
    Point("base.dygraph.dygraph_to_static.program_translator:ProgramCache._build_once", "to_static", "trace", (2, 0), (2, 5), "traced_function"),
    Point("base.dygraph.dygraph_to_static.program_translator:FunctionCache._convert", "to_static", "convert", (2, 0), (2, 5), "converted_function"),
    Point("base.dygraph.dygraph_to_static.program_translator:ProgramCache._build_once", "to_static", "trace", (1, 8), (2, 0)),
    Point("base.dygraph.dygraph_to_static.partial_program:PartialProgramLayer._append_backward_desc", "to_static", "prepare the program", (1, 8), (2, 5)),
    Point("base.dygraph.dygraph_to_static.partial_program:PartialProgramLayer._create_program", "to_static", "prepare the program", (2, 4), (2, 5)),
    Point("base.dygraph.dygraph_to_static.partial_program:PartialProgramLayer._get_forward_backward_program_form", "to_static", "prepare the program", (2, 4), (2, 5)),

    # The legacy Program, and what both IRs share.
    Point("base.backward:append_backward", "backward", "append_backward"),
    Point("base.backward:calc_gradient", "backward", "gradients"),
    Point("base.backward:calc_gradient_helper", "backward", "gradients", (2, 6)),
    Point("base.backward:_append_backward_ops_with_checkpoints_", "backward", "recompute"),
    Point("base.framework:Program.clone", "rewrite", "clone", helper=True),
    Point("base.framework:Program.parse_from_string", "construct", "load", helper=True),
    Point("static.io:load_inference_model", "construct", "load", (2, 0), helper=True),
    Point("base.compiler:CompiledProgram._compile_data_parallel", "executor", CREATE),
    Point("base.dygraph.base:enable_dygraph", "construct", "disable_static", (2, 0), starts_building=False),
    Point("base.framework:_apply_pass", "rewrite", "pass", (2, 2), describe="legacy_pass", helper=True),
    Point("base.core:apply_pass", "rewrite", "pass", (2, 2), describe="applied_pass", helper=True),
    Point("base.executor:_ExecutorCache._get_program_and_executor", "executor", COMPILE, (2, 4)),
    Point("base.executor:_StandaloneExecutor._create_new_executor", "executor", CREATE, (2, 2), describe="standalone"),
    Point("optimizer.optimizer:Optimizer.minimize", "optimizer", "minimize", (2, 0)),
    Point("optimizer.optimizer:Optimizer.apply_gradients", "optimizer", "apply_gradients", (2, 0)),
    Point("optimizer.optimizer:Optimizer._create_optimization_pass", "optimizer", UPDATE, (2, 0)),
    Point("optimizer.optimizer:Optimizer.append_regularization_ops", "optimizer", REGULARIZATION, (2, 2)),
    Point("nn.clip:append_gradient_clip_ops", "optimizer", CLIPPING, (2, 5)),
    Point("nn.clip:ClipGradBase.__call__", "optimizer", CLIPPING, (2, 5)),
    Point("static.amp.fp16_utils:cast_model_to_fp16", "rewrite", "AMP", (2, 5)),
    Point("static.amp.decorator:OptimizerWithMixedPrecision.apply_gradients", "optimizer", "AMP", (2, 5)),
    Point("incubate.optimizer.recompute:RecomputeOptimizer.backward", "backward", "recompute", (2, 6)),
    Point("distributed.transpiler.collective:Collective.transpile", "rewrite", "transpile", (2, 5)),
    Point("distributed.transpiler.distribute_transpiler:DistributeTranspiler.transpile", "rewrite", "transpile", (2, 5)),
    Point("distributed.passes.pass_base:PassBase.apply", "rewrite", "pass", (2, 4), describe="distributed_pass", helper=True),
    Point("static.io:save_inference_model", "rewrite", "save_inference_model", (2, 0), helper=True, final=True),
    Point("static.io:save", "rewrite", "static.save", (2, 5), helper=True, final=True),
    Point("distributed.fleet.base.private_helper_function:wait_server_ready", "rewrite", "wait for peers", (2, 5), (3, 0), "peers", helper=True, starts_building=False),
    Point("inference:create_predictor", "predictor", "create_predictor", (2, 0), describe="predictor", final=True),
    Point("jit.api:save", "to_static", "jit.save", (2, 5), describe="exported"),
    Point("jit.api:load", "to_static", "jit.load", (2, 5)),
    Point("jit.dy2static.program_translator:ProgramCache._build_once", "to_static", "trace", (2, 5), describe="traced_function"),
    Point("jit.dy2static.program_translator:FunctionCache._convert", "to_static", "convert", (2, 5), describe="converted_function"),
    Point("jit.dy2static.partial_program:PartialProgramLayer._create_program", "to_static", "prepare the program", (2, 5)),
    Point("jit.dy2static.partial_program:PartialProgramLayer._append_backward_desc", "backward", "append_backward", (2, 5)),
    Point("jit.dy2static.partial_program:PartialProgramLayer._get_forward_backward_program_form", "to_static", "prepare the program", (2, 5)),
    Point(f"{_SOT_CACHE}._cls.translate", "to_static", "translate", (2, 6), (3, 0), "translated_frame"),
    Point(f"{_SOT_CACHE}.translate", "to_static", "translate", (3, 0), describe="translated_frame"),

    # PIR.
    Point("autograd.ir_backward:append_backward", "backward", "append_backward", (3, 0)),
    Point("autograd.ir_backward:calc_gradient_helper", "backward", "gradients", (3, 0)),
    Point("optimizer.optimizer:Optimizer._pir_create_optimization_pass", "optimizer", UPDATE, (3, 0)),
    Point("amp.auto_cast:amp_decorate", "rewrite", "AMP", (3, 0)),
    Point("decomposition.decomp:decompose", "rewrite", "decompose", (3, 0), helper=True),
    Point("decomposition.recompute:auto_recompute", "rewrite", "recompute", (3, 0)),
    Point("base.core:deserialize_pir_program", "construct", "load", (3, 0), helper=True),
    Point("base.libpaddle.pir:Program.clone", "rewrite", "clone", (3, 0), helper=True),
    Point("base.libpaddle.pir:PassManager.run", "rewrite", "pass", (3, 0), describe="pass_manager", helper=True),
    Point("base.core:PaddleInferPredictor.clone", "predictor", "Predictor.clone", (3, 0), final=True),
    Point("base.executor:_ExecutorCache._get_pir_program_and_executor", "executor", COMPILE, (3, 0)),
    Point("jit.dy2static.pir_partial_program:PartialProgramLayer.__init__", "to_static", "prepare the program", (3, 0)),
    Point("jit.dy2static.pir_partial_program:PartialProgramLayer._create_program", "to_static", "prepare the program", (3, 0)),
    Point("jit.dy2static.pir_partial_program:PartialProgramLayer._append_backward_desc", "backward", "append_backward", (3, 0), (3, 1)),
    Point("jit.dy2static.pir_partial_program:PartialProgramLayer._append_backward", "backward", "append_backward", (3, 1)),
)

ACCESSORS = (
    Accessor("base.framework:Block._sync_with_cpp", "Block._sync_with_cpp()"),
    Accessor("base.framework:Block.all_parameters", "Block.all_parameters()"),
    Accessor("base.framework:Program.all_parameters", "Program.all_parameters()"),
    Accessor("base.framework:Program._sync_with_cpp", "Program._sync_with_cpp()"),
    Accessor("base.framework:Program.clone", "Program.clone()"),
    Accessor("base.framework:Program.__str__", "str(program)"),
    Accessor("base.framework:Program.to_string", "Program.to_string()"),
    Accessor("base.framework:Program.list_vars", "Program.list_vars()"),
    Accessor("base.core:BlockDesc.all_vars", "BlockDesc.all_vars()"),
    Accessor("base.core:ProgramDesc.serialize_to_string", "ProgramDesc.serialize_to_string()"),
    Accessor("base.libpaddle.pir:Block.ops", "Block.ops", (3, 0)),
    Accessor("base.libpaddle.pir:Block.num_ops", "Block.num_ops()", (3, 1)),
    Accessor("base.libpaddle.pir:Block.all_parameters", "Block.all_parameters()", (3, 0)),
    Accessor("base.libpaddle.pir:Program.num_ops", "Program.num_ops()", (3, 0)),
    Accessor("base.libpaddle.pir:Program.list_vars", "Program.list_vars()", (3, 0)),
    Accessor("base.libpaddle.pir:Program.get_value_by_op_id", "Program.get_value_by_op_id()", (3, 0)),
    Accessor("base.libpaddle.pir:Program.get_parameter_value_by_name", "Program.get_parameter_value_by_name()", (3, 0)),
    Accessor("base.libpaddle.pir:Program.clone", "Program.clone()", (3, 0)),
    Accessor("base.libpaddle.pir:Program.__str__", "str(program)", (3, 0)),
)

# Besides the runs of an executor or a predictor, a method after whose first call the job has a result.
RESULTS = {
    "optimizer.optimizer:Optimizer._apply_optimize": STEP,
    "base.core:eager.Tensor.backward": BACKWARD,
}
# fmt: on

# These only pass a call on to an accessor; the loop that a person would change is in their caller.
GO_BETWEENS = frozenset({"_insert_op", "_remove_op", "_remove_var", "_rename_var", "__repr__"})

_WRITTEN_BY_SOT = re.compile(r"^[#$](?:.*@)?(.+?)(?:_[0-9a-f]{5})*$")


def plain_name(function: str) -> str:
    """Returns the name of the function that SOT has copied as `$resume_3@forward_af1a0`."""
    return _WRITTEN_BY_SOT.sub(r"\1", function)
