"""`graph.graphml`: the op graph, with the attributes of `analysis.graph.op_graph`.

The XML is written here because networkx's writer is ten times slower, and refuses tuples, `None`
and control characters. A tuple becomes a JSON list, and `None` is left out.
"""

from __future__ import annotations

import json
from functools import lru_cache
from html import escape
from typing import Iterator

from profiler.analysis.graph import node_prefix
from profiler.analysis.model import Build, Profile
from profiler.reports.escaping import one_line

_KEYS = {
    "string": "type phase activity scope site process inputs outputs shapes dtypes",
    "long": "program block",
    "double": "start_seconds build_seconds infer_shape_seconds",
}


def render(profile: Profile) -> str:
    lines = [
        '<?xml version="1.0" encoding="utf-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        *(
            f'<key id="{name}" for="node" attr.name="{name}" attr.type="{kind}"/>'
            for kind, names in _KEYS.items()
            for name in names.split()
        ),
        '<graph edgedefault="directed">',
    ]
    for build in profile.builds:
        prefix = escape(one_line(node_prefix(build, profile.builds)))
        lines.extend(_nodes(build, prefix))
        lines.extend(f'<edge source="{prefix}{a}" target="{prefix}{b}"/>' for a, b in build.edges)
    lines.append("</graph>\n</graphml>\n")
    return "\n".join(lines)


def _nodes(build: Build, prefix: str) -> Iterator[str]:
    repeated = lru_cache(maxsize=None)(_data)
    for op in build.ops:
        yield (
            f'<node id="{prefix}{op.id}">'
            f"{repeated('type', op.type)}{repeated('phase', op.phase)}"
            f"{repeated('activity', op.activity)}{repeated('scope', op.scope)}"
            f"{repeated('site', op.site)}{repeated('process', build.process.name)}"
            f"{repeated('program', op.program)}{repeated('block', op.block)}"
            f"{_data('inputs', op.inputs)}{_data('outputs', op.outputs)}"
            f"{repeated('shapes', op.shapes)}{repeated('dtypes', op.dtypes)}"
            f"{_seconds('start_seconds', op.start)}{_seconds('build_seconds', op.build_seconds)}"
            f"{_seconds('infer_shape_seconds', op.infer_shape_seconds)}</node>"
        )


def _data(key: str, value: object) -> str:
    if value is None:
        return ""
    text = json.dumps(value) if type(value) is tuple else one_line(str(value))
    return f'<data key="{key}">{escape(text, quote=False)}</data>'


def _seconds(key: str, value: float | None) -> str:
    return "" if value is None else f'<data key="{key}">{value:.9f}</data>'
