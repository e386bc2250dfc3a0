"""What every page shares: the templates, the files that they inline, and the colours."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import Any, Iterable

import jinja2
from markupsafe import Markup, escape

from profiler.analysis import wording
from profiler.analysis.model import PHASES
from profiler.reports.escaping import one_line

_HERE = Path(__file__).parent
_CODE = re.compile(r"`([^`]+)`|(?<!\S)(--[a-z][a-z-]*)")

# White text is legible on each, and none is the red that marks a culprit.
_PHASE_COLOURS = dict(
    zip(PHASES, ("#2f6fd0", "#7d55c7", "#b26a00", "#4b8423", "#a8489a", "#0c8276", "#56689a"))
)
_OWN_PHASE_COLOURS = ("#1a7fa0", "#857500", "#8a6248", "#6b6f76")


def render_template(name: str, **context: Any) -> str:
    """Fills a file of `templates/`. Whatever is put into it is escaped."""
    return _environment().get_template(name).render(context)


def phase_colours(phases: Iterable[str]) -> dict[str, str]:
    """A colour for each of these phases, in their order."""
    spare = cycle(_OWN_PHASE_COLOURS)
    return {phase: _PHASE_COLOURS.get(phase) or next(spare) for phase in dict.fromkeys(phases)}


@lru_cache(maxsize=None)
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(inline=_inline, verdict=wording.verdict)
    environment.filters.update(
        counted=wording.counted,
        prose=_prose,
        duration=wording.duration,
        share=wording.share,
        size=wording.size,
        thousands="{:,}".format,
    )
    return environment


def _inline(path: str) -> Markup:
    return Markup((_HERE / path).read_text(encoding="utf-8"))


def _prose(text: str) -> Markup:
    """Sets flags, and what stands between backticks, as code."""
    return Markup(_CODE.sub(r"<code>\1\2</code>", str(escape(one_line(text)))))


def _as_text(value: object) -> object:
    return value if isinstance(value, Markup) else one_line(str(value))
