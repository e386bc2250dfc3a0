"""`graph.graphml`: the op graph, with the attributes of `analysis.ops.graph.op_graph`.

The XML is written here because networkx's writer is ten times slower, and refuses tuples, `None`
and control characters. A tuple becomes a JSON list, and `None` is left out. Seconds are written
as in `1500e-9`, since whole numbers are much quicker to format.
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


def render(profile: Profile) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="utf-8"?>\n'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for kind, names in _KEYS.items():
        for name in names:
            yield f'<key id="{name}" for="node" attr.name="{name}" attr.type="{kind}"/>\n'
    yield '<graph edgedefault="directed">\n'
    for build in profile.builds:
        prefix = escape(one_line(node_prefix(build, profile.builds)))
        yield from _nodes(build, prefix)
        for source, target in build.edges:
            yield f'<edge source="{prefix}{source}" target="{prefix}{target}"/>\n'
    yield "</graph>\n</graphml>\n"


def _nodes(build: Build, prefix: str) -> Iterator[str]:
    process, shared_of = _data("process", build.process.name), operator.attrgetter(*_SHARED_KEYS)

    @lru_cache(maxsize=None)
    def shared(values: tuple[object, ...]) -> str:
        return "".join(map(_data, _SHARED_KEYS, values)) + process

    for op in build.ops:
        took, inferred = op.infer_shape_seconds, ""
        if took is not None:
            inferred = f'<data key="infer_shape_seconds">{round(took * 1e9)}e-9</data>'
        yield (
            f'<node id="{prefix}{op.id}">{shared(shared_of(op))}'
            f'<data key="inputs">[{_names(op.inputs)}]</data>'
            f'<data key="outputs">[{_names(op.outputs)}]</data>'
            f'<data key="start_seconds">{round(op.start * 1e9)}e-9</data>'
            f'<data key="build_seconds">{round(op.build_seconds * 1e9)}e-9</data>'
            f"{inferred}</node>\n"
        )


def _names(names: tuple[str, ...]) -> str:
    """Returns the items of a JSON list. `json.dumps` would set up an encoder for each list."""
    text = _quoted(names[0]) if len(names) == 1 else ", ".join(map(_quoted, names))
    return escape(text, quote=False) if "&" in text or "<" in text or ">" in text else text


def _data(key: str, value: object) -> str:
    if value is None:
        return ""
    text = json.dumps(value) if type(value) is tuple else one_line(str(value))
    return f'<data key="{key}">{escape(text, quote=False)}</data>'
