"""The functions of Paddle's C++ that are timed. To time another, add a row.

Each must take at most twelve integers or pointers, and no floating-point number. Apart from the
one that lends a phase, none may run in a step that compiles nothing: that is why steps cost nothing.
"""

from __future__ import annotations

from typing import NamedTuple

from paddle_compile_hooks.capabilities import NEVER, Release
from paddle_compile_hooks.records import PASS, STAGE, STAGE_THAT_EXECUTES

SINCE = (2, 6)


class Stage(NamedTuple):
    function: str  # with all of its overloads
    name: str  # in reports; of a pass, the name of one that only calls the others
    phase: str = "executor"  # inside a hook point, it takes that one's phase
    since: Release = SINCE
    before: Release = NEVER
    role: str | None = STAGE  # None only lends its phase to the stages inside it
    name_at: int = 0  # of a pass: the offset of its name in the object that is the first argument


_CORE = "paddle::framework"
_ANALYSIS = "paddle::inference::analysis"
_PREDICTOR = "paddle::AnalysisPredictor"

# fmt: off
STAGES = (
    Stage("pir::detail::PassAdaptor::RunPass", "pass_adaptor", role=PASS, name_at=8),
    Stage(f"{_CORE}::ir::Pass::Apply", "", role=PASS, name_at=16),

    Stage("paddle::dialect::PdOpLowerToKernelPass", "PdOpLowerToKernelPass"),
    Stage(f"{_CORE}::ApplyIrPass", "ApplyIrPass"),
    Stage(f"{_CORE}::CreatePirInterpreterCoreInfoToCache", "CreatePirInterpreterCore"),
    Stage(f"{_CORE}::BuildScope", "BuildScope"),
    Stage(f"{_CORE}::PirInterpreter::BuildInstruction", "BuildInstruction"),
    Stage(f"{_CORE}::PirInterpreter::PreAnalysis", "PreAnalysis"),
    Stage(f"{_CORE}::PirInterpreter::CalculateLastLiveOps", "CalculateLastLiveOps"),
    Stage(f"{_CORE}::interpreter::PirDependencyBuilder::Build", "PirDependencyBuilder::Build"),
    Stage(f"{_CORE}::interpreter::PirStreamAnalyzer::ConstructEvents", "PirStreamAnalyzer::ConstructEvents"),

    Stage(f"{_CORE}::CreateProgramInterpreterCoreInfoToCache", "CreateProgramInterpreterCore"),
    Stage(f"{_CORE}::interpreter::BuildVariableScope", "BuildVariableScope"),
    Stage(f"{_CORE}::interpreter::BuildOpFuncList", "BuildOpFuncList", role=STAGE_THAT_EXECUTES),
    Stage(f"{_CORE}::ProgramInterpreter::Convert", "ProgramInterpreter::Convert"),
    Stage(f"{_CORE}::interpreter::DependencyBuilder::Build", "DependencyBuilder::Build"),
    Stage(f"{_CORE}::interpreter::StreamAnalyzer::ConstructEvents", "StreamAnalyzer::ConstructEvents"),

    Stage("pir::ReadModule", "ReadModule", "construct", (3, 0)),
    Stage(f"{_PREDICTOR}::LoadProgramDesc", "LoadProgramDesc", "predictor"),
    Stage(f"{_PREDICTOR}::SaveOrLoadPirParameters", "SaveOrLoadPirParameters", "predictor", (3, 0)),
    Stage(f"{_PREDICTOR}::OptimizeInferencePirProgram", "OptimizeInferencePirProgram", "predictor", (3, 0)),
    Stage(f"{_PREDICTOR}::PrepareExecutor", "PrepareExecutor", "predictor"),
    Stage(f"{_ANALYSIS}::IrGraphBuildPass::LoadModel", "LoadModel", "predictor"),
    Stage(f"{_ANALYSIS}::Analyzer::Run", "Analyzer::Run", "predictor"),
    Stage("paddle_infer::Predictor::Run", "", "predictor", role=None),
)
# fmt: on

# In the mangled name of each op's `InferMeta(const std::vector<Value>&, AttributeMap*)`.
INFER_META = "Op9InferMetaERKSt6vectorIN3pir5Value"
