"""The ops and their data dependencies as a networkx graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

from profiler.analysis.model import Build
from profiler.capture.model import Op

if TYPE_CHECKING:
    import networkx


def op_graph(builds: Sequence[Build]) -> networkx.DiGraph[int | str]:
    """A node for each op that was built, and an edge from each producer to its consumers.

    A node is the op's id or, where there are several processes, the string "process:id".
    """
    import networkx  # takes longer to import than most reports take to write

    graph: networkx.DiGraph[int | str] = networkx.DiGraph()
    for build in builds:
        prefix = node_prefix(build, builds)
        nodes = {op.id: f"{prefix}{op.id}" if prefix else op.id for op in build.ops}
        graph.add_nodes_from((nodes[op.id], _attributes(op, build)) for op in build.ops)
        graph.add_edges_from((nodes[source], nodes[target]) for source, target in build.edges)
    return graph


def node_prefix(build: Build, builds: Sequence[Build]) -> str:
    """What keeps one process's op ids apart from another's."""
    return f"{build.process.name}:" if len(builds) > 1 else ""


def _attributes(op: Op, build: Build) -> dict[str, Any]:
    return {
        "type": op.type,
        "phase": op.phase,
        "activity": op.activity,
        "scope": op.scope,
        "site": str(op.site) if op.site else None,
        "process": build.process.name,
        "program": op.program,
        "block": op.block,
        "inputs": op.inputs,
        "outputs": op.outputs,
        "shapes": op.shapes,
        "dtypes": op.dtypes,
        "start_seconds": op.start,
        "build_seconds": op.build_seconds,
        "infer_shape_seconds": op.infer_shape_seconds,
    }
