"""The one reader of a capture's lines. It gives typed records, whatever format wrote them."""

from __future__ import annotations

import itertools
import json
from pathlib import Path
from typing import Any, Iterable, Iterator

from paddle_compile_hooks import records
from profiler.errors import ProfilerError

_TYPES = {kind: record_type for record_type, kind in records.KINDS.items()}
_FORMAT_1_ROLES = {"Executor.run": records.RUN, "convert": records.CONVERSION}


class RecordFile:
    """Each `read` goes on where the last one ended, so it can follow a file that grows."""

    def __init__(self, path: Path, skipped: Iterable[type] = ()) -> None:
        self.path = path
        self._skipped = tuple(f'["{records.KINDS[each]}"'.encode() for each in skipped)
        self._offset = self._line_number = 0
        self._format = records.FORMAT

    def read(self) -> Iterator[records.Record]:
        try:
            with open(self.path, "rb") as file:
                file.seek(self._offset)
                for line in file:
                    if not line.endswith(b"\n"):  # the writer died, or has not finished
                        return
                    self._offset += len(line)
                    self._line_number += 1
                    if not line.startswith(self._skipped):
                        yield self._record(*json.loads(line))
        except OSError as error:
            raise ProfilerError(f"cannot read {self.path}: {error.strerror}") from error
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise self.damaged() from error

    def damaged(self) -> ProfilerError:
        return ProfilerError(f"the capture is damaged: {self.path}, line {self._line_number}")

    def _record(self, kind: str, *fields: Any) -> Any:
        record_type = _TYPES[kind]
        *head, last = fields
        if record_type is records.Process:
            self._format = last["format"]
            if self._format > records.FORMAT:
                raise ProfilerError(
                    f"the capture has format {self._format}, and this release reads up to "
                    f"{records.FORMAT}; upgrade paddle-compile-prof"
                )
        if record_type in records.AS_OBJECTS:
            return record_type(**last)
        if record_type in records.ROWS:
            last = list(itertools.starmap(records.ROWS[record_type], last))
        elif record_type is records.Begin and self._format == 1:
            last = _with_role(records.Begin(*fields).label, **last)
        elif record_type in (records.Begin, records.Finish):
            last = records.Detail(**last)
        return record_type(*head, last)


def _with_role(label: str, own: bool = False, lazy: bool = False, **rest: Any) -> records.Detail:
    """Format 1 had no roles. It told spans apart by their label or by a key of their details."""
    marks = {records.OWN_PHASE: own, records.LAZY_EXECUTOR: lazy, records.TRACE: "cache" in rest}
    marked = (role for role, is_marked in marks.items() if is_marked)
    return records.Detail(next(marked, _FORMAT_1_ROLES.get(label, records.CALL)), **rest)
