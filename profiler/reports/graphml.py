"""`graph.graphml`: the op graph, with the attributes of `analysis.ops.graph.op_graph`.

The XML is written here because networkx's writer is ten times slower, and refuses tuples, `None`
and control characters. A tuple becomes a JSON list, and `None` is left out.
"""

from __future__ import annotations

import json
import operator
from functools import lru_cache
from html import escape
from json.encoder import encode_basestring_ascii as _quoted
from typing import Iterator

from profiler.analysis.model import Build, Profile
from profiler.analysis.ops.graph import node_prefix
from profiler.reports.escaping import one_line

_NAMES = "type", "phase", "activity", "scope", "site"
_KEYS = {
    "string": (*_NAMES, "process", "inputs", "outputs", "shapes", "dtypes"),
    "long": ("program", "block"),
    "double": ("start_seconds", "build_seconds", "infer_shape_seconds"),
}
# Many ops agree in all of these.
_SHARED_KEYS = (*_NAMES, "program", "block", "shapes", "dtypes")


def render(profile: Profile) -> str:
    lines = [
        '<?xml version="1.0" encoding="utf-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        *(
            f'<key id="{name}" for="node" attr.name="{name}" attr.type="{kind}"/>'
            for kind, names in _KEYS.items()
            for name in names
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
    process, shared_of = _data("process", build.process.name), operator.attrgetter(*_SHARED_KEYS)

    @lru_cache(maxsize=None)
    def shared(values: tuple[object, ...]) -> str:
        return "".join(map(_data, _SHARED_KEYS, values)) + process

    for op in build.ops:
        yield (
            f'<node id="{prefix}{op.id}">{shared(shared_of(op))}'
            f"{_names('inputs', op.inputs)}{_names('outputs', op.outputs)}"
            f"{_seconds('start_seconds', op.start)}{_seconds('build_seconds', op.build_seconds)}"
            f"{_seconds('infer_shape_seconds', op.infer_shape_seconds)}</node>"
        )


def _names(key: str, names: tuple[str, ...]) -> str:
    """Returns what `_data` would, faster: `json.dumps` sets up an encoder for each list."""
    return f'<data key="{key}">[{escape(", ".join(map(_quoted, names)), quote=False)}]</data>'


def _data(key: str, value: object) -> str:
    if value is None:
        return ""
    text = json.dumps(value) if type(value) is tuple else one_line(str(value))
    return f'<data key="{key}">{escape(text, quote=False)}</data>'


def _seconds(key: str, value: float | None) -> str:
    return "" if value is None else f'<data key="{key}">{value:.9f}</data>'
