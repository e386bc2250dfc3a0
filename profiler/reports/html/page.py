"""What every page shares: the templates, and the files that they inline."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from profiler.analysis import wording
from profiler.reports.escaping import one_line

_HERE = Path(__file__).parent
_CODE = re.compile(r"`([^`]+)`|(?<!\S)(--[a-z][a-z-]*)")


def render_template(name: str, **context: Any) -> str:
    """Fills a file of `templates/`. Whatever is put into it is escaped."""
    return _environment().get_template(name).render(context)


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
    environment.globals.update(
        inline=_inline,
        op_times=wording.OP_TIMES,
        verdict=wording.verdict,
        fixes_applied=wording.fixes_applied,
    )
    environment.filters.update(
        after_the_start=wording.after_the_start,
        compile_heading=wording.compile_heading,
        counted=wording.counted,
        coverage=wording.coverage,
        model_name=wording.model_name,
        prose=_prose,
        shapes=wording.shapes,
        startup_heading=wording.startup_heading,
        why_it_broke=wording.why_it_broke,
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
