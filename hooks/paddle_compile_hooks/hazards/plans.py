"""What has to be checked on each step of one program, worked out once."""

from __future__ import annotations

from typing import Any, Sequence

from paddle_compile_hooks.hazards import id_range
from paddle_compile_hooks.hazards.feeds import Feed, has_no_rows
from paddle_compile_hooks.hazards.graphs import Graph, graph_of
from paddle_compile_hooks.hazards.id_range import Running
from paddle_compile_hooks.hazards.reporting import Reporter
from paddle_compile_hooks.hazards.rpc_size import RpcSize
from paddle_compile_hooks.hazards.short_batch import Batches
from paddle_compile_hooks.user_sites import Site


class Plan:
    """Holds nothing of the program. `size` is its number of ops, by which a change is seen."""

    def __init__(
        self, reporter: Reporter, rpc: RpcSize, graph: Graph, size: int, devices: int
    ) -> None:
        self.size = size
        self.batches = Batches(reporter, devices)
        self._reporter = reporter
        self._rpc = rpc
        self._lookups = id_range.find_lookups(graph)
        self._sends = rpc.check_graph(graph)
        self._measures_feeds = devices > 1 or bool(self._sends)

    def passes(self, feed: Any) -> bool:
        """A quick look that reports nothing. What does not pass goes to `check_step`."""
        if self._measures_feeds or not isinstance(feed, dict):
            return feed is None
        for value in feed.values():
            if not getattr(value, "size", 0) and has_no_rows(value):
                return False
        return not self._lookups or id_range.all_fit(self._lookups, feed)

    def check_step(self, running: Running, feed: Feed | Sequence[Feed]) -> bool:
        """Returns whether the batch is short, which explains any failure of the step."""
        batches = self.batches
        parts = [feed] if isinstance(feed, dict) else feed
        is_short = False
        for part in parts:
            is_split = part is feed and batches.devices > 1
            if is_split or any(map(has_no_rows, part.values())):
                if not batches.knows_inputs(part):
                    batches.learn_inputs(part, graph_of(running.program))
                is_short |= batches.check_rows(part) or (is_split and batches.check_split(part))
        if parts is feed:
            is_short |= batches.check_parts(len(parts))
        self._check_values(parts, None, running)
        return is_short

    def check_ahead(self, feed: Feed, fed_at: Site | None) -> None:
        """For a batch that a loader's thread is about to queue."""
        self.batches.check_rows(feed, fed_at)
        self._check_values([feed], fed_at, None)

    def _check_values(
        self, parts: Sequence[Feed], fed_at: Site | None, running: Running | None
    ) -> None:
        for part in parts:
            id_range.check(self._reporter, self._lookups, part, fed_at, running)
        for send in self._sends:
            self._rpc.check_feed(send, parts, fed_at)
