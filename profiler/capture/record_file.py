"""The one reader of a capture's lines. It gives checked records, whatever format they had."""

from __future__ import annotations

import collections
import functools
import json
import re
from operator import iadd
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Sequence, Union

from paddle_compile_hooks.shared import masking, records
from profiler.errors import ProfilerError

_TYPES = {kind: record_type for record_type, kind in records.KINDS.items()}
_FORMAT_1_ROLES = {"Executor.run": records.RUN, "convert": records.CONVERSION}
_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"')
_sound_forms: set[tuple[type, ...]] = set()  # a flat record's type and its fields', once checked

FIRST_MASKED_FORMAT = 4  # the older ones held values and strings that no rule took for a secret


class RecordFile:
    """Each `read` goes on where the last one ended, so it can follow a file that grows."""

    def __init__(
        self, path: Path, skipped: Iterable[type] = (), format: int = records.FORMAT
    ) -> None:
        self.path = path
        self._skipped = tuple(f'["{records.KINDS[each]}"'.encode() for each in skipped)
        self._offset = self._line_number = 0
        self._format = format  # only the job's file tells its own
        self._guards = masking.Guards()
        self._ahead: collections.deque[records.Record] = collections.deque()

    def read_ahead(self) -> records.Record | None:
        """Keeps the new records for the next `read`, and returns the last of all that it keeps."""
        self._ahead += self._read()
        return self._ahead[-1] if self._ahead else None

    def read(self) -> Iterator[records.Record]:
        self._line_number -= len(self._ahead)
        while self._ahead:
            self._line_number += 1
            yield self._ahead.popleft()
        yield from self._read()

    def strings(self) -> set[str]:
        """Returns the strings in the new records, in a tenth of the time that `read` takes."""
        quoted = {each for line in self._lines() for each in _STRING.findall(line)[1:]}
        return set(json.loads(b"[%b]" % b",".join(quoted)))

    def _read(self) -> Iterator[records.Record]:
        try:
            for line in self._lines():
                record = self._record(*json.loads(line.decode()))
                yield self._masked(record) if self._format < FIRST_MASKED_FORMAT else record
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise self.damaged() from error

    def _lines(self) -> Iterator[bytes]:
        try:
            with open(self.path, "rb") as file:
                file.seek(self._offset)
                for line in file:
                    if not line.endswith(b"\n"):  # the writer died, or has not finished
                        return
                    self._offset += len(line)
                    self._line_number += 1
                    if not line.startswith(self._skipped):
                        yield line
        except OSError as error:
            raise ProfilerError(f"cannot read {self.path}: {error.strerror}") from error

    def damaged(self) -> ProfilerError:
        return ProfilerError(f"the capture is damaged: {self.path}, line {self._line_number}")

    def _record(self, kind: str, *fields: Any) -> Any:
        record_type = _TYPES[kind]
        form = (record_type, *map(type, fields))
        if form in _sound_forms:
            return record_type(*fields)
        *head, last = fields
        if record_type is records.Process:
            self._note_format(last["format"])
        if record_type in records.AS_OBJECTS:
            check(record_type, fields)
            return record_type(**last)
        check(record_type, [list(fields)])
        if list not in form and dict not in form:
            _sound_forms.add(form)
        if record_type is records.Ops:
            last = _ops(last)
        elif record_type is records.Probe:
            last = [records.Loop(*row) for row in last]
        elif record_type is records.Begin and self._format == 1:
            last = _with_role(records.Begin(*fields).label, **last)
        elif record_type in (records.Begin, records.Finish):
            last = records.Detail(**last)
        return record_type(*head, last)

    def _note_format(self, number: int) -> None:
        if number > records.FORMAT:
            raise ProfilerError(
                f"the capture has format {number}, and this release reads up to "
                f"{records.FORMAT}; upgrade paddle-compile-prof"
            )
        self._format = number

    def _masked(self, record: Any) -> Any:
        """The record as today's release would have written it. Source needs its whole file."""
        if isinstance(record, records.Attributes):
            return record._replace(text=masking.masked(record.text))
        if isinstance(record, (records.Begin, records.Finish)):
            return record._replace(detail=self._masked_detail(record.detail))
        return records.masked(record)

    def _masked_detail(self, detail: records.Detail) -> records.Detail:
        if not (detail.guards or detail.graph_breaks):
            return detail
        return detail._replace(
            guards=tuple(map(self._guards.masked, detail.guards)),
            graph_breaks=tuple(map(masking.masked, detail.graph_breaks)),
        )


def _with_role(label: str, own: bool = False, lazy: bool = False, **rest: Any) -> records.Detail:
    """Format 1 had no roles. It told spans apart by their label or by a key of their details."""
    if {type(own), type(lazy)} != {bool}:
        raise TypeError("a mark is true or false")
    marks = {records.OWN_PHASE: own, records.LAZY_EXECUTOR: lazy, records.TRACE: "cache" in rest}
    marked = (role for role, is_marked in marks.items() if is_marked)
    return records.Detail(next(marked, _FORMAT_1_ROLES.get(label, records.CALL)), **rest)


Column = Sequence[Any]


def check(annotation: Any, values: Column) -> None:
    """Raises `TypeError` unless each of the values that JSON gave is what the annotation says.

    A whole column is checked at a time, which keeps the loop over a large capture's ops in C.
    """
    if annotation is Any:
        return
    allowed, found = _json_types(annotation), set(map(type, values))
    if not found <= allowed.keys():
        raise TypeError(f"{found} where {set(allowed)} belongs")
    for kind in found:
        check_inside = allowed[kind]
        if check_inside:
            check_inside(values if len(found) == 1 else [v for v in values if type(v) is kind])


def _ops(rows: Column) -> list[records.Op]:
    """Raises `TypeError` unless each op has the operands of its IR: addresses, or else names."""
    if rows and len(rows[0]) < len(records.Op._fields):
        rows = [records.Op(*row) for row in rows]
    ops = [tuple.__new__(records.Op, row) for row in rows]  # three times as quick as the class
    for op in ops:
        kind = int if op.block < 0 else str
        for operand in op.inputs + op.outputs:  # type: ignore[operator]
            if type(operand) is not kind:
                raise TypeError(f"{operand} where {kind} belongs")
    return ops


@functools.lru_cache(maxsize=None)
def _json_types(annotation: Any) -> dict[type, Callable[[Column], None] | None]:
    """The types that an annotation allows, each container with the check of what is inside it."""
    annotation = getattr(annotation, "__supertype__", annotation)
    origin = getattr(annotation, "__origin__", None)
    parts: Sequence[Any] = getattr(annotation, "__args__", ())
    if annotation in (*records.AS_OBJECTS, records.Detail):
        return {dict: functools.partial(_check_objects, annotation.__annotations__)}
    if hasattr(annotation, "_fields"):
        fields, optional = list(annotation.__annotations__.values()), annotation._field_defaults
        return {list: functools.partial(_check_rows, fields, len(optional))}
    if origin is Union:
        return {kind: inside for part in parts for kind, inside in _json_types(part).items()}
    if origin is tuple:
        return {list: functools.partial(_check_rows, parts, 0)}
    if origin is dict:  # JSON's keys are always strings
        return {dict: lambda dicts: check(parts[1], _joined(map(dict.values, dicts)))}
    if origin:
        return {list: None if parts[0] is Any else lambda lists: check(parts[0], _joined(lists))}
    return dict.fromkeys((int, float) if annotation is float else (annotation,))


def _check_rows(fields: Sequence[Any], optional: int, rows: Column) -> None:
    length, *others = set(map(len, rows))
    if others or not len(fields) - optional <= length <= len(fields):
        raise TypeError(f"{length} fields where {len(fields)} belong")
    for annotation, column in zip(fields, zip(*rows)):
        check(annotation, column)


def _check_objects(fields: dict[str, Any], objects: Column) -> None:
    for each in objects:
        for name in each.keys() & fields.keys():  # the record's constructor refuses the others
            check(fields[name], [each[name]])


def _joined(lists: Iterable[Iterable[Any]]) -> list[Any]:
    return functools.reduce(iadd, lists, [])  # for short lists, much quicker than `chain`
