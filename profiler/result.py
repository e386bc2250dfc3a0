"""What the library hands back."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from profiler.errors import ProfilerError

if TYPE_CHECKING:
    import networkx

    from profiler.analysis.findings import Finding
    from profiler.analysis.model import Profile


class Result:
    """The analysis of one capture. In a notebook it shows itself."""

    def __init__(self, directory: Path, profile: Profile | None = None) -> None:
        self.directory = directory
        self._analysis = profile
        self._is_recording = profile is None
        self._will_be_displayed = False  # then no summary is printed
        self._graph: networkx.DiGraph[Any] | None = None

    @property
    def findings(self) -> list[Finding]:
        """Hazards first, then the costliest."""
        return list(self._profile.findings)

    @property
    def compile_seconds(self) -> float:
        return self._profile.slowest.compile_seconds

    @property
    def graph(self) -> networkx.DiGraph[Any]:
        """A node for each op that was built, and an edge from each producer to its consumers."""
        if self._graph is None:
            from profiler.analysis.ops.graph import op_graph

            self._graph = op_graph(self._profile.builds)
        return self._graph

    @property
    def _profile(self) -> Profile:
        from profiler import reports

        if self._is_recording:
            raise ProfilerError("there is no result until the `with` block has ended")
        if self._analysis is None:
            self._analysis = reports.load(self.directory)
        return self._analysis

    def _summary(self) -> str:
        from profiler.analysis.wording import duration, verdict

        if self._is_recording:
            return f"Still recording. Reports: {self.directory}"
        whole = duration(max(build.seconds for build in self._profile.builds))
        return f"{verdict(self._profile)} In all it ran for {whole}. Reports: {self.directory}"

    def __repr__(self) -> str:
        return f"<Result: {self._summary()}>"

    def _repr_html_(self) -> str | None:
        from profiler.reports.html import notebook

        return None if self._is_recording else notebook(self._profile, self._summary())
