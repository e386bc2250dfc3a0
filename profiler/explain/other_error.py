"""Keeps the last error that no finding covers, as the log gives it and with no cause."""

from __future__ import annotations

import re
from typing import NamedTuple

from profiler.capture.model import Frame
from profiler.explain.failure import Failure, user_frames
from profiler.explain.message import shortened

# After a failure, what a launcher raises, or the cleanup at exit, is not the real error.
_AFTERMATH = re.compile(r"CalledProcessError|fastdeploy/(?:entrypoints|engine)/| _exitfunc|__del__")


class OtherError(NamedTuple):
    innermost: str | None  # None if the log stops in the midst of the traceback
    outermost: str | None  # what handling it raised in turn, if anything
    user_site: Frame | None


class OtherErrors:
    def __init__(self) -> None:
        self.last: OtherError | None = None
        self.failure: Failure | None = None  # whose error is `last.innermost`
        self._in_covered_chain = self._has_failed = False

    def add(self, failure: Failure, is_covered: bool) -> None:
        last, chained = self.last, failure.is_chained
        if self._has_failed and _AFTERMATH.search(f"{failure.exception} {failure.trail}"):
            return
        self._has_failed |= bool(failure.run_by) or (is_covered and not failure.is_warning)
        if is_covered and chained and not self._in_covered_chain:
            self.last = self.failure = None  # it was only the start of that failure
        self._in_covered_chain = is_covered or (chained and self._in_covered_chain)
        error = shortened(failure.error) if failure.exception else None
        site = next(iter(user_frames(failure.stack)), None)
        if self._in_covered_chain or not (error or site):
            return
        if last and chained and last.innermost:
            self.last = OtherError(last.innermost, error, last.user_site or site)
        elif last and not (error and site):  # a cut traceback, or an error quoted in prose
            self.last = last._replace(
                innermost=last.innermost or error, user_site=last.user_site or site
            )
        else:
            self.last = OtherError(error, None, site)
        if error and error == self.last.innermost:
            self.failure = failure
