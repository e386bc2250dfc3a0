"""A predictor that runs PIR, as the cache sees it: that of Paddle 3, also for a `.pdmodel`."""

from __future__ import annotations

import json
import re
from typing import IO, Any

from paddle_compile_hooks.accelerate.cache.native import Start
from paddle_compile_hooks.accelerate.wiring import RUN_PASS, STRING
from paddle_compile_hooks.shared import capabilities

REPLACES = {
    "read_program": f"_ZN3pir10ReadModuleERK{STRING}PNS_7ProgramEl",
    "load_weights": (
        f"_ZN3pir19LoadCombineFunctionERK{STRING}RKSt6vectorIS5_SaIS5_EEPS8_IPN3phi11DenseTensorE"
        "SaISF_EEbNSD_5PlaceE"
    ),
    "prepare_executor": (
        "_ZN6paddle9framework13NaiveExecutor22PrepareInterpreterCoreEPNS0_5ScopeERKN3pir7ProgramE"
        "RKNS0_11interpreter15ExecutionConfigE"
    ),
    "translate": "_ZN6paddle31TranslateLegacyProgramToProgramERKNS_9framework11ProgramDescE",
    "lower_folded": "_ZN6paddle7dialect21PdOpLowerToKernelPassEPN3pir7ProgramEN3phi5PlaceE",
    "run_cached_pass": RUN_PASS,
}

LISTS = {"feed", "fetch"}  # the variables of a translated program that are no tensors

_JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*"')
# Attributes that may be gained or lost as a program is read back, and the values that allow it.
_HARMLESS = {
    # Only training reads these. A parameter that was folded gains them.
    "is_distributed|is_parameter|need_clip|trainable": r"\[\w+\]",
    # A pass leaves this mark on its own transposes, and only earlier passes read it.
    "source": r'"\w+_layout_pass"',
    # A translated op has these even where it does not declare them. Float32 is the default.
    "mkldnn_data_type|onednn_data_type": '"(?:float32)?"',
}
# Each as it is printed, and as its address is listed.
_IGNORED = re.compile(
    "|".join(
        rf"\b(?:{names}):{value},?|\((?:{names})\)0x\w+" for names, value in _HARMLESS.items()
    ).encode()
)


def calls() -> dict[str, str]:
    write = f"_ZN3pir11WriteModuleERKNS_7ProgramERK{STRING}"
    if capabilities.imported().is_among((3, 1)):
        writer = {"write_program": f"{write}bbbl"}
    else:
        writer = {"write_program_3_0": f"{write}mbbb"}
    return {
        **writer,
        "construct_program": "_ZN3pir7ProgramC1EPNS_9IrContextE",
        "destroy_program": "_ZN3pir7ProgramD1Ev",
        "print_program": "_ZNK3pir7Program5PrintERSo",
        "walk": "_ZN3pir4WalkEPNS_9OperationERKSt8functionIFvS1_EENS_9WalkOrderE",
        "cache_op_name": "_ZNK3pir9Operation4nameB5cxx11Ev",
        "add_to_scope": f"_ZN6paddle9framework5Scope3VarERK{STRING}",
        "cache_context": "_ZN3pir9IrContext8InstanceEv",
        "register_dialect": (
            f"_ZN3pir9IrContext20GetOrRegisterDialectERK{STRING}St8functionIFPNS_7DialectEvEE"
        ),
        "make_onednn_dialect": (
            "_ZNSt17_Function_handlerIFPN3pir7DialectEvEZNS0_9IrContext20GetOrRegisterDialectIN6"
            "paddle7dialect21OneDNNOperatorDialectEEEPT_vEUlvE_E9_M_invokeERKSt9_Any_data"
        ),
        "dialect_ids": "_ZN3pir12DialectIdMap8InstanceEv",
        "add_dialect_id": f"_ZN3pir12DialectIdMap6insertERK{STRING}S8_",
    }


def program_of(start: Start, saved: IO[bytes]) -> bytes:
    return saved.read()


def description_of(start: Start) -> Any:
    """Returns what must be equal in a program and in the same program loaded back."""
    return _IGNORED.sub(b"", start.description).replace(b",}", b"}")


def weight_names(start: Start, program: bytes) -> set[str]:
    """Returns every text in the program. Only those of its weights name a tensor with numbers."""
    texts = set(map(json.loads, set(_JSON_STRING.findall(program))))
    return texts - LISTS
