"""Salts the digests of the strings that the job loops over, so that none can be guessed.

The analysis asks of a digest only whether it is a variable's name. The capture has those names
anyway, so for them alone the plain digest is written too, once an op has used the name.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterator

from paddle_compile_hooks.shared import records
from profiler.capture.record_file import RecordFile
from profiler.sidecar.loops import digest_of


class Digests:
    def __init__(self, folder: Path) -> None:
        self._salt = os.urandom(16).hex()
        self._job = RecordFile(folder / records.JOB_FILE, set(records.KINDS) - {records.Ops})
        self._of_variables: set[str] = set()
        self._unmatched: set[str] = set()
        self._salted: dict[str, str] = {}

    def salted(self, digest: str) -> str:
        if digest not in self._salted:
            self._salted[digest] = digest_of(self._salt + digest)
            self._unmatched.add(digest)
        return self._salted[digest]

    def matches(self) -> Iterator[records.VariableDigest]:
        """The digests that have turned out to be those of variables, since the last call."""
        if self._unmatched:
            self._of_variables.update(map(digest_of, set(self._new_names())))
        matched = self._unmatched & self._of_variables
        self._unmatched -= matched
        return (records.VariableDigest(self._salted[each], each) for each in matched)

    def _new_names(self) -> Iterator[str]:
        for record in self._job.read():
            assert isinstance(record, records.Ops)
            for op in record.rows:
                if op.block >= 0:  # PIR's values have no names
                    yield from map(str, (*op.inputs, *op.outputs))
