"""The functions of Paddle's C++ that are timed. To time another, add a row.

A wrapper passes on twelve integers or pointers, and returns two. So a row lists each signature that
is known to fit, and any other overload is left alone. The classes that are passed by value fit:
`AnalysisManager` and `Place` are two integers each, and a `vector` or `unique_ptr` is passed by its
address. None of these functions returns a floating-point number.

Apart from the one that lends a phase, none may run in a step that compiles nothing: that is why
steps cost nothing.
"""

from __future__ import annotations

from typing import NamedTuple

from paddle_compile_hooks.shared.capabilities import NEVER, Release
from paddle_compile_hooks.shared.records import PASS, STAGE, STAGE_THAT_EXECUTES

SINCE = (2, 6)


class Stage(NamedTuple):
    function: str
    signatures: tuple[
        str, ...
    ]  # of its overloads and releases, as `slots.parameters_of` writes them
    name: str  # in reports; of a pass, the name of one that only calls the others
    phase: str = "executor"  # inside a hook point, it takes that one's phase
    since: Release = SINCE
    before: Release = NEVER
    role: str | None = STAGE  # None only lends its phase to the stages inside it
    name_at: int = 0  # of a pass: the offset of its name in the object that is the first argument


_CORE = "paddle::framework"
_ANALYSIS = "paddle::inference::analysis"
_PREDICTOR = "paddle::AnalysisPredictor"
_NOTHING = ("",)

# fmt: off
STAGES = (
    Stage("pir::detail::PassAdaptor::RunPass", ("Pass*, Operation*, AnalysisManager, unsigned char, bool",), "pass_adaptor", role=PASS, name_at=8),
    Stage(f"{_CORE}::ir::Pass::Apply", ("Graph*",), "", role=PASS, name_at=16),

    Stage("paddle::dialect::PdOpLowerToKernelPass", ("Program*, Place",), "PdOpLowerToKernelPass"),
    Stage(f"{_CORE}::ApplyIrPass", ("Program*, Place", "Program*, Place, set const&"), "ApplyIrPass"),
    Stage(f"{_CORE}::CreatePirInterpreterCoreInfoToCache", (
        "unique_ptr, Place const&, bool, long, Scope*",
        "unique_ptr, Place const&, bool, long, Scope*, long const&, bool",
        "unique_ptr, Place const&, Scope*, InterpreterCoreInfoCacheKey const&, bool",
    ), "CreatePirInterpreterCore"),
    Stage(f"{_CORE}::BuildScope", (
        "Block const&, string const&, ValueExecutionInfo*",
        "Block const&, string const&, ExecutionConfig const&, ValueExecutionInfo*",
    ), "BuildScope"),
    Stage(f"{_CORE}::PirInterpreter::BuildInstruction", _NOTHING, "BuildInstruction"),
    Stage(f"{_CORE}::PirInterpreter::PreAnalysis", _NOTHING, "PreAnalysis"),
    Stage(f"{_CORE}::PirInterpreter::CalculateLastLiveOps", _NOTHING, "CalculateLastLiveOps"),
    Stage(f"{_CORE}::interpreter::PirDependencyBuilder::Build", ("vector",), "PirDependencyBuilder::Build"),
    Stage(f"{_CORE}::interpreter::PirStreamAnalyzer::ConstructEvents", ("vector const&",), "PirStreamAnalyzer::ConstructEvents"),

    Stage(f"{_CORE}::CreateProgramInterpreterCoreInfoToCache", (
        "ProgramDesc const&, Place const&, bool, long, Scope*",
        "ProgramDesc const&, Place const&, bool, long, Scope*, long const&",
        "ProgramDesc const&, Place const&, Scope*, InterpreterCoreInfoCacheKey const&",
    ), "CreateProgramInterpreterCore"),
    Stage(f"{_CORE}::interpreter::BuildVariableScope", ("BlockDesc const&, ExecutionConfig const&, VariableScope*",), "BuildVariableScope"),
    Stage(f"{_CORE}::interpreter::BuildOpFuncList", (
        "Place const&, BlockDesc const&, set const&, vector*, VariableScope*, ExecutionConfig const&, vector const&, vector const&, bool, bool",
    ), "BuildOpFuncList", role=STAGE_THAT_EXECUTES),
    Stage(f"{_CORE}::ProgramInterpreter::Convert", ("vector*",), "ProgramInterpreter::Convert"),
    Stage(f"{_CORE}::interpreter::DependencyBuilder::Build", ("vector const&",), "DependencyBuilder::Build"),
    Stage(f"{_CORE}::interpreter::StreamAnalyzer::ConstructEvents", ("vector*",), "StreamAnalyzer::ConstructEvents"),

    Stage("pir::ReadModule", ("string const&, Program*, long",), "ReadModule", "construct", (3, 0)),
    Stage(f"{_PREDICTOR}::LoadProgramDesc", _NOTHING, "LoadProgramDesc", "predictor"),
    Stage(f"{_PREDICTOR}::SaveOrLoadPirParameters", ("bool",), "SaveOrLoadPirParameters", "predictor", (3, 0)),
    Stage(f"{_PREDICTOR}::OptimizeInferencePirProgram", _NOTHING, "OptimizeInferencePirProgram", "predictor", (3, 0)),
    Stage(f"{_PREDICTOR}::PrepareExecutor", _NOTHING, "PrepareExecutor", "predictor"),
    Stage(f"{_ANALYSIS}::IrGraphBuildPass::LoadModel", (
        "string const&, Scope*, Place const&",
        "string const&, string const&, Scope*, Place const&, bool, bool",
    ), "LoadModel", "predictor"),
    Stage(f"{_ANALYSIS}::Analyzer::Run", ("Argument*",), "Analyzer::Run", "predictor"),
    Stage("paddle_infer::Predictor::Run", ("", "vector const&, vector*"), "", "predictor", role=None),
)
# fmt: on

# In the mangled name of the `InferMeta` that each op's class calls as the op is built.
INFER_META = "Op9InferMetaERKSt6vectorIN3pir5Value"
INFER_META_SIGNATURE = "vector const&, unordered_map*"
