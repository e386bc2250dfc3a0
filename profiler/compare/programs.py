"""Whether two runs built the same program, as far as their captures can tell."""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple, Sequence

from paddle_compile_hooks.shared.records import ARBITRARY, FINISHED
from profiler.analysis.model import Build, Profile
from profiler.analysis.ops.graph import in_program_order
from profiler.analysis.stacks.samples import grouped
from profiler.analysis.time.slices import Phase
from profiler.analysis.wording import counted
from profiler.capture.model import Op

COMPARED = (
    "Op types, order, operands, shapes and dtypes are compared, and attributes as each op was "
    "built, where both captures hold them."
)
MAX_NAMED_OPERANDS = 4

# Legacy Paddle lists their operands in the order of a set, which differs from process to process.
_UNORDERED = re.compile(r"(?:while|conditional_block|recurrent)(?:_grad)?")
_NUMBERING = re.compile(r"\d+|^%.*")


class Sameness(NamedTuple):
    same: bool | None  # None where a capture holds too little to tell
    reason: str | None = None  # the first difference, or what is missing


class _Form(NamedTuple):
    """An op, without the ids and names that one process happened to give out."""

    type: str
    block: int
    inputs: tuple[tuple[str, int], ...]
    outputs: tuple[tuple[str, int], ...]
    shapes: object
    dtypes: object
    attributes: object


def sameness(before: Profile, after: Profile) -> Sameness:
    for name, profile in (("before", before), ("after", after)):
        lack = next(filter(None, map(_why_not_comparable, profile.builds)), None)
        if lack is None and profile.ending.kind != FINISHED:
            lack = f"was cut short ({profile.ending.kind})"
        if lack:
            return Sameness(None, f"the run {name} {lack}")
    if len(before.builds) != len(after.builds):
        counts = f"{len(before.builds)} before and {len(after.builds)} after"
        return Sameness(False, f"the processes that built a graph were {counts}")
    for old, new in zip(before.builds, after.builds):
        difference = _difference(_programs(old), _programs(new))
        if difference:
            return Sameness(False, (f"in {new.label}, " if before.builds[1:] else "") + difference)
    return Sameness(True)


def _why_not_comparable(build: Build) -> str | None:
    if build.process.attached:
        return "was attached to, which records no ops"
    if not build.process.complete:
        return "has an incomplete capture"
    if "ops" in build.process.totals:
        return "built more ops than a capture holds"
    if "untimed_ops" in build.process.totals:
        return "built ops that could only be counted"
    return None if _programs(build) else "built no op"


def _programs(build: Build) -> list[list[Op]]:
    """The ops of each program, without the feeds and fetches that the executor adds."""
    in_order = in_program_order(build.ops, build.process)
    own = (op for op in in_order if Phase.of(op.span) is not Phase.EXECUTOR)
    ops = (_sorted(op) if _UNORDERED.fullmatch(op.type) else op for op in own)
    return list(grouped(ops, lambda op: op.program).values())


def _sorted(op: Op) -> Op:
    order = sorted(range(len(op.outputs)), key=op.outputs.__getitem__)
    return op._replace(
        attributes=op.attributes and "",
        inputs=tuple(sorted(op.inputs)),
        outputs=tuple(op.outputs[index] for index in order),
        shapes=tuple(op.shapes[index] for index in order),
        dtypes=tuple(op.dtypes[index] for index in order),
    )


def _difference(before: list[list[Op]], after: list[list[Op]]) -> str | None:
    for number, (old, new) in enumerate(zip(before, after), 1):
        in_full = old[0].attributes is not None and new[0].attributes is not None
        pairs = itertools.zip_longest(_forms(old, in_full), _forms(new, in_full))
        for index, (was, now) in enumerate(pairs):
            if was == now:
                continue
            if was is None or now is None:
                return f"program {number} had {counted(len(old), 'op')} and has {len(new):,}"
            field = next(name for name, a, b in zip(_Form._fields, was, now) if a != b)
            op = new[index]
            where = f"op {index + 1:,} of program {number}" + (f" ({op.site})" if op.site else "")
            return f"{where} {_change(field, old[index], op)}"
    if len(before) != len(after):
        return f"{counted(len(before), 'program')} had ops before, and {len(after):,} after"
    return None


def _forms(ops: Sequence[Op], with_attributes: bool) -> list[_Form]:
    """The ops' forms. A variable is known by its first use, and its name without the numbers."""
    blocks: dict[int, int] = {}
    variables: dict[str, tuple[str, int]] = {}

    def known(names: Sequence[str]) -> tuple[tuple[str, int], ...]:
        for name in names:
            if name not in variables:
                variables[name] = _NUMBERING.sub("", name), len(variables)
        return tuple(variables[name] for name in names)

    return [
        _Form(
            op.type,
            blocks.setdefault(op.block, len(blocks)),
            known(op.inputs),
            known(op.outputs),
            op.shapes,
            op.dtypes,
            with_attributes and ARBITRARY.sub("", op.attributes or ""),
        )
        for op in ops
    ]


def _change(field: str, old: Op, new: Op) -> str:
    if field == "type":
        return f"was {old.type} and is {new.type}"
    if field == "block":
        return f"is {new.type} in another block"
    if field == "attributes":
        before, after = (set(re.split(r",(?=\w+:)", op.attributes or "")) for op in (old, new))
        was, now = _listed(sorted(before - after)), _listed(sorted(after - before))
        return f"is {new.type}, which had {was} and has {now}"
    was, now = (_listed(getattr(op, field)) for op in (old, new))
    return f"is {new.type}, whose {field} were {was} and are {now}"


def _listed(items: Sequence[object]) -> str:
    shown = [str(list(i) if isinstance(i, tuple) else i) for i in items[:MAX_NAMED_OPERANDS]]
    return ", ".join(shown + ["…"] * (len(items) > len(shown))) or "none"
