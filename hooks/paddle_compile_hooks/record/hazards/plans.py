"""What has to be checked on each step of one program, worked out once."""

from __future__ import annotations

from typing import Any, Iterable, Sequence

from paddle_compile_hooks.record.hazards import id_range
from paddle_compile_hooks.record.hazards.feeds import Feed, has_no_rows
from paddle_compile_hooks.record.hazards.graphs import graph_of
from paddle_compile_hooks.record.hazards.id_range import Shapes, Sizes
from paddle_compile_hooks.record.hazards.reporting import Reporter
from paddle_compile_hooks.record.hazards.rpc_size import RpcSize
from paddle_compile_hooks.record.hazards.short_batch import Batches
from paddle_compile_hooks.record.user_sites import CallSite


class Plan:
    """Holds nothing of the program. `size` is its number of ops, by which a change is seen.

    `readers` names the started loaders from which each of the `devices` takes a batch in a step.
    """

    def __init__(
        self,
        reporter: Reporter,
        rpc: RpcSize,
        program: Any,
        size: int,
        devices: int = 1,
        may_leave_idle: bool = False,
    ) -> None:
        graph = graph_of(program)
        self.size = size
        self.devices = devices
        self.readers = [var.name for op in graph.ops(["read"]) for var in op.inputs("Reader")]
        self._batches = Batches(reporter, 1 if may_leave_idle else devices)
        self._reporter = reporter
        self._rpc = rpc
        self._lookups = id_range.find_lookups(graph)
        self._declared: Shapes | None = None  # found when it is first needed
        self._sends = rpc.check_program(program)
        self._measures_feeds = self._batches.devices > 1 or bool(self._sends)

    def passes(self, feed: Any) -> bool:
        """A quick look that reports nothing. What does not pass goes to `check_step`."""
        if self._measures_feeds or not isinstance(feed, dict):
            return feed is None
        for value in feed.values():
            if not getattr(value, "size", 0) and has_no_rows(value):
                return False
        return not self._lookups or id_range.all_fit(self._lookups, feed)

    def check_step(self, program: Any, scope: Any, feed: Feed | Sequence[Feed]) -> bool:
        """Returns whether the batch is short, which explains any failure of the step."""
        batches = self._batches
        parts = [feed] if isinstance(feed, dict) else feed
        is_short = False
        for part in parts:
            is_split = part is feed and batches.devices > 1
            if is_split or any(map(has_no_rows, part.values())):
                self._learn_inputs(program, part)
                is_short |= batches.check_rows(part) or (is_split and batches.check_split(part))
            if not id_range.all_fit(self._lookups, part):
                self._check_ids(program, scope, part)
        if parts is feed:
            is_short |= batches.check_parts(len(parts))
        for send in self._sends:
            self._rpc.check_feed(send, parts, None)
        return is_short

    def check_batch_size(self, samples: int) -> None:
        for send in self._sends:
            self._rpc.check_batch_size(send, samples)

    # A loader's thread must touch neither program nor scope, so a step prepares plain data for it.

    def suspects(self, batch: Feed) -> bool:
        """Whether a queued batch is worth a `check_queued`, once a step takes it."""
        return (
            any(map(has_no_rows, batch.values()))
            or not id_range.all_fit(self._lookups, batch)
            or any(self._rpc.may_overflow(send, [batch]) for send in self._sends)
        )

    def prepare(self, program: Any, scope: Any, names: Iterable[str]) -> Sizes:
        """Reads all that `check_queued` needs for a batch of these inputs."""
        self._learn_inputs(program, names)
        return self._sizes(program, scope)

    def check_queued(self, batch: Feed, sizes: Sizes, fed_at: CallSite | None) -> None:
        self._batches.check_rows(batch, fed_at)
        id_range.report(self._reporter, id_range.find_misfits(self._lookups, batch, sizes), fed_at)
        for send in self._sends:
            self._rpc.check_feed(send, [batch], fed_at)

    def _learn_inputs(self, program: Any, names: Iterable[str]) -> None:
        if not self._batches.knows_inputs(names):
            self._batches.learn_inputs(names, graph_of(program))

    def _check_ids(self, program: Any, scope: Any, feed: Feed) -> None:
        misfits = id_range.find_misfits(self._lookups, feed, self._sizes(program, scope))
        if any(self._reporter.would_announce(id_range.RULE, each.subject) for each in misfits):
            # The program may have been edited in a way that kept its size.
            self._lookups, self._declared = id_range.find_lookups(graph_of(program)), None
            misfits = id_range.find_misfits(self._lookups, feed, self._sizes(program, scope))
        id_range.report(self._reporter, misfits, None)

    def _sizes(self, program: Any, scope: Any) -> Sizes:
        if self._declared is None:
            self._declared = id_range.declared_behind_tables(graph_of(program))
        return id_range.read_sizes(self._lookups, self._declared, scope)
