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
            from profiler.analysis.graph import op_graph

            self._graph = op_graph(self._profile.builds)
        return self._graph

    @property
    def _profile(self) -> Profile:
        if self._analysis is None:
            raise ProfilerError("there is no result until the `with` block has ended")
        return self._analysis

    def __repr__(self) -> str:
        from profiler.analysis.wording import verdict

        return f"<Result: {verdict(self._analysis) if self._analysis else 'still recording'}>"

    def _repr_html_(self) -> str:
        from profiler.reports.html import notebook

        return notebook(self._profile)
