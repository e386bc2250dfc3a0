"""What has to be checked on each step of one program, worked out once."""

from __future__ import annotations

from typing import Any, Callable, Iterable

from paddle_compile_hooks.record.graphs import ops_of, size_of
from paddle_compile_hooks.record.hazards import id_range, short_batch
from paddle_compile_hooks.record.hazards.feeds import Feed, has_no_rows, parts_of
from paddle_compile_hooks.record.hazards.reporting import Alert, Reporter
from paddle_compile_hooks.record.hazards.rpc_size import RpcSize
from paddle_compile_hooks.record.user_sites import CallSite


class Plan:
    """Holds nothing of the program. `size` is its number of ops, by which a change is seen.

    `readers` names the started loaders from which each of the `devices` takes a batch in a step.
    """

    def __init__(self, program: Any, reporter: Reporter, rpc: RpcSize) -> None:
        self.size = size_of(program)
        self.readers = [var.name for op in ops_of(program, ["read"]) for var in op.inputs("Reader")]
        self.devices = self._devices_to_fill = 1
        self._reporter = reporter
        self._rpc = rpc
        self._sends = rpc.check_program(program)
        self._lookups = id_range.find_lookups(program)
        # These two are found when they are first needed.
        self._declared: id_range.Shapes | None = None
        self._inputs: dict[frozenset[str], short_batch.Inputs] = {}

    def count_devices(self, compiled: Any, executor: Any) -> None:
        """Learns how many devices a `CompiledProgram` runs on."""
        if getattr(compiled, "_is_data_parallel", False):
            self.devices = len(compiled._get_places(executor.place, compiled._places))
            self._devices_to_fill = 1 if short_batch.may_leave_idle(compiled) else self.devices

    def passes(self, feed: Any) -> bool:
        """Takes a quick look, and reports nothing. What does not pass goes to `check_step`."""
        if self._devices_to_fill > 1 or self._sends or not isinstance(feed, dict):
            return feed is None
        for value in feed.values():
            if not getattr(value, "size", 0) and has_no_rows(value):
                return False
        return not self._lookups or id_range.all_fit(self._lookups, feed)

    def check_step(self, program: Any, scope: Any, feed: Any) -> bool:
        """Returns whether the batch is short, which explains any failure of the step."""
        parts, devices, short = parts_of(feed), self._devices_to_fill, []
        if parts is None:
            return False
        for part in parts:
            shares = devices if part is feed else 1  # Paddle divides only a single batch
            if shares > 1 or any(map(has_no_rows, part.values())):
                inputs = self._inputs_named(program, part)
                short += inputs.check_rows(part, "fed") or inputs.check_split(part, shares)
            if not id_range.all_fit(self._lookups, part):
                self._report(self._misfits(program, scope, part))
        if parts is feed:
            short += short_batch.check_parts(len(parts), devices)
        self._report([*short, *self._rpc.check_feed(self._sends, parts)])
        return bool(short)

    def suspects(self, batch: Feed) -> bool:
        """Tells whether a queued batch is worth checking, once a step takes it."""
        return (
            any(map(has_no_rows, batch.values()))
            or not id_range.all_fit(self._lookups, batch)
            or any(self._rpc.too_many_ids(send, [batch]) for send in self._sends)
        )

    def check_of_queued(
        self, program: Any, scope: Any, names: list[str], fed_at: CallSite | None
    ) -> Callable[[Feed], None]:
        """Returns a check for a loader's thread, which must touch neither program nor scope."""
        inputs, sizes = self._inputs_named(program, names), self._sizes(program, scope)

        def check(batch: Feed) -> None:
            self._report(inputs.check_rows(batch, short_batch.QUEUED), fed_at)
            self._report(id_range.find_misfits(self._lookups, batch, sizes), fed_at)
            self._report(self._rpc.check_feed(self._sends, [batch]), fed_at)

        return check

    def _report(self, alerts: Iterable[Alert], fed_at: CallSite | None = None) -> None:
        for alert in alerts:
            self._reporter.report(alert, fed_at=fed_at)

    def _inputs_named(self, program: Any, names: Iterable[str]) -> short_batch.Inputs:
        if frozenset(names) not in self._inputs:
            self._inputs[frozenset(names)] = short_batch.Inputs(program, names)
        return self._inputs[frozenset(names)]

    def _misfits(self, program: Any, scope: Any, feed: Feed) -> list[Alert]:
        alerts = id_range.find_misfits(self._lookups, feed, self._sizes(program, scope))
        if not any(self._reporter.is_new(alert.rule, alert.subject) for alert in alerts):
            return alerts
        # The program may have been edited in a way that kept its size.
        self._lookups, self._declared = id_range.find_lookups(program), None
        return id_range.find_misfits(self._lookups, feed, self._sizes(program, scope))

    def _sizes(self, program: Any, scope: Any) -> id_range.Sizes:
        if self._declared is None:
            self._declared = id_range.declared_behind_tables(program)
        return id_range.read_sizes(self._lookups, self._declared, scope)
