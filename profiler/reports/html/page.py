"""What every page shares: the templates, and the files that they inline."""

from __future__ import annotations

import contextlib
import inspect
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup, escape

from profiler.analysis import wording
from profiler.reports.escaping import one_line

_HERE = Path(__file__).parent
_CODE = re.compile(r"`([^`]+)`|(?<!\S)(--[a-z][a-z-]*)")
_LINE_NUMBER = re.compile(r"(\.py|\]):\d+")


def render_template(name: str, **context: Any) -> str:
    """Fills a file of `templates/`. All that goes in is escaped. `wording` has the filters."""
    return environment().get_template(name).render(context)


class _Bytecode(jinja2.FileSystemBytecodeCache):
    """Keeps compiled templates where Python keeps this module's bytecode, if it can."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(Exception):  # another user's, or cut short
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):
            super().dump_bytecode(bucket)


@lru_cache(maxsize=None)
def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        bytecode_cache=_Bytecode(str(_HERE / "__pycache__"), f"%s.{jinja2.__version__}.jinja"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.globals.update(inline=_inline, wording=wording)
    templates.filters.update(inspect.getmembers(wording, inspect.isfunction))
    templates.filters.update(prose=_prose, places=_places, thousands="{:,}".format)
    return templates


def _inline(path: str) -> Markup:
    return Markup((_HERE / path).read_text(encoding="utf-8"))


def _prose(text: str) -> Markup:
    """Sets flags, and what stands between backticks, as code."""
    return Markup(_CODE.sub(_as_code, str(_places(text))))


def _as_code(found: re.Match[str]) -> str:
    return f"<code>{found[1]}</code>" if found[1] else f'<code class="whole">{found[2]}</code>'


def _places(thing: object) -> Markup:
    """Keeps each line number with the end of its file's name. A narrow page breaks the rest."""
    # Given a `Markup`, `sub` escapes the tags too, before Python 3.12.
    escaped = str(escape(one_line(str(thing))))
    return Markup(_LINE_NUMBER.sub(r'<span class="whole">\g<0></span>', escaped))


def _as_text(value: object) -> object:
    return value if isinstance(value, Markup) else one_line(str(value))
