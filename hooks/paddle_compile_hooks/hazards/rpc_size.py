"""`rpc-size`: a block that is too large for one message to or from a parameter server."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple, Sequence

from paddle_compile_hooks import capabilities, user_sites
from paddle_compile_hooks.hazards import transfers
from paddle_compile_hooks.hazards.feeds import Feed
from paddle_compile_hooks.hazards.graphs import Graph, graph_of
from paddle_compile_hooks.hazards.reporting import Hazard, Reporter, counted, say
from paddle_compile_hooks.hazards.transfers import DenseBlock, SparseSend
from paddle_compile_hooks.hooking import Hooks
from paddle_compile_hooks.user_sites import Site
from paddle_compile_hooks.wrappers import Arguments, Keywords, argument, first_argument

RULE = "rpc-size"

# Where no feed is ever seen, a threshold is a hazard only if a usual batch would reach it.
USUAL_BATCH = 512

_TRANSPILERS = (
    "paddle.distributed.transpiler.distribute_transpiler",
    "paddle.base.transpiler.distribute_transpiler",
)
_FLEET = [
    f"paddle.distributed.fleet.meta_optimizers.{name}"
    for name in ("ps_optimizer", "parameter_server_optimizer")
]


class Limit(NamedTuple):
    """A transport's limit, and the layer that keeps a table from travelling whole over it."""

    size: int
    text: str
    sparse_layer: str


_GRPC = Limit(
    2_147_483_647,
    "Paddle's gRPC transport aborts the process at 2,147,483,647 bytes.",
    "fluid.layers.embedding(is_sparse=True)",
)
_BRPC = Limit(
    314_217_728,
    "brpc refuses over 314,217,728 bytes, unless max_body_size is raised.",
    "static.nn.sparse_embedding",
)


class RpcSize:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._limit = _BRPC if capabilities.imported().sends_over_brpc else _GRPC
        self._awaiting_feed: dict[str, tuple[SparseSend, Site | None]] = {}
        self._fleet_servers: int | None = None
        self._stated: set[str] = set()

    def install(self, hooks: Hooks) -> None:
        transpile = "DistributeTranspiler.transpile"
        for module in _TRANSPILERS:
            hooks.watch(f"{module}:{transpile}", first_argument, self._after_transpile)
        minimize = "ParameterServerOptimizer.minimize_impl"
        for module in _FLEET:
            hooks.watch(f"{module}:{minimize}", _optimizer_and_loss, self._after_minimize)

    def check_graph(self, graph: Graph) -> list[SparseSend]:
        """Reports what the shapes settle, and returns the sends that only a feed can settle."""
        unsettled = []
        for op in graph.ops(("send", "recv")):
            for block in transfers.dense_blocks(op, self._fleet_servers):
                if block.size >= self._limit.size:
                    describe = functools.partial(self._describe_dense, graph, block)
                    self._reporter.report(RULE, block.parameter or block.name, describe, count=1)
            send = transfers.sparse_send(op)
            if send is not None and self._needs_feed(send):
                unsettled.append(send)
        if self._fleet_servers:
            lookups = graph.ops(["distributed_lookup_table"])
            unsettled += [transfers.fleet_lookup(op, self._fleet_servers) for op in lookups]
        self._state_threshold(unsettled)
        return unsettled

    def check_feed(self, send: SparseSend, parts: Sequence[Feed], fed_at: Site | None) -> None:
        """The gradients of all devices are gathered before they are sent."""
        read = (source.read(part) for source in send.sources for part in parts)
        arrays = [ids for ids in read if ids is not None]
        if arrays:
            self._awaiting_feed.pop(send.name, None)
        if sum(ids.size for ids in arrays) * send.row_size >= self._limit.size:
            rows = _most_rows_for_a_server(send, arrays)
            if rows * send.row_size >= self._limit.size:
                cause = f"This batch puts at least {rows:,} rows into one message"
                hazard = self._describe_sparse(send, rows, cause)._replace(user_site=fed_at)
                self._reporter.report(RULE, send.name, lambda: hazard)

    def report_thresholds(self) -> None:
        """For when no feed will be seen: the job ends, or C++ reads its data."""
        while self._awaiting_feed:
            _, (send, site) = self._awaiting_feed.popitem()
            samples = self._fatal_samples(send)
            if samples is not None and samples <= USUAL_BATCH:
                describe = functools.partial(self._describe_threshold, send, samples, site)
                self._reporter.report(RULE, send.name, describe, count=1)

    def _after_transpile(self, transpiler: Any, result: Any, error: BaseException | None) -> None:
        if error is None:
            self.check_graph(graph_of(transpiler.origin_program))

    def _after_minimize(self, state: Any, result: Any, error: BaseException | None) -> None:
        optimizer, loss = state
        if error is None:
            self._fleet_servers = optimizer.role_maker._server_num()
            self.check_graph(graph_of(loss.block.program))

    def _needs_feed(self, send: SparseSend) -> bool:
        """Reports a send whose declared ids are too many however they are spread."""
        if send.is_merged:
            most = max(send.sections, default=self._limit.size)
            return most * send.row_size >= self._limit.size
        if send.declared_ids is not None:
            rows = -(-send.declared_ids // send.servers)
            if rows * send.row_size >= self._limit.size:
                cause = f"The {send.declared_ids:,} ids of a batch make {rows:,} rows"
                if send.servers > 1:
                    cause += f" or more for one of the {send.servers} servers"
                hazard = self._describe_sparse(send, rows, cause)
                self._reporter.report(RULE, send.name, lambda: hazard, count=1)
                return False
        return send.row_size > 0

    def _state_threshold(self, sends: list[SparseSend]) -> None:
        """One line for each program, of the gradient that comes nearest to the limit."""
        new = [
            send
            for send in sends
            if send.declared_ids is None and not send.is_merged and send.name not in self._stated
        ]
        if not new:
            return
        site = user_sites.user_site()
        self._stated.update(send.name for send in new)
        self._awaiting_feed.update({send.name: (send, site) for send in new})
        nearest = max(new, key=lambda send: send.row_size * (send.ids_per_sample or 1))
        say(f"note: {self._threshold_text(nearest)} The number of ids depends on the feed.")

    def _fatal_rows(self, send: SparseSend) -> int:
        return -(-self._limit.size // send.row_size)

    def _fatal_samples(self, send: SparseSend) -> int | None:
        if send.ids_per_sample is None:
            return None
        return -(-self._fatal_rows(send) * send.servers // send.ids_per_sample)

    def _threshold_text(self, send: SparseSend) -> str:
        text = (
            f"{send.name!r} outgrows one message at {self._fatal_rows(send):,} ids for one server, "
            f"of {send.row_size:,} bytes each"
        )
        samples = self._fatal_samples(send)
        if samples is None or send.ids_per_sample == 1:
            return f"{text}."
        return f"{text}. A batch of {samples:,} reaches that, at {send.ids_per_sample:,} ids each."

    def _describe_threshold(self, send: SparseSend, samples: int, site: Site | None) -> Hazard:
        return Hazard(
            title=f"A batch of {samples:,} or more samples makes {send.name!r} too large to send",
            evidence=f"{self._threshold_text(send)} No feed was seen. {self._limit.text}",
            advice=f"Keep the batch size under {samples:,}, or add servers.",
            culprit=send.site,
            user_site=site,
        )

    def _describe_sparse(self, send: SparseSend, rows: int, cause: str) -> Hazard:
        size = rows * send.row_size
        each = "distinct id" if send.is_merged else "id, repeats included"
        return Hazard(
            title=f"The sparse block {send.name!r} is too large to send",
            evidence=f"It holds a row of {send.row_size:,} bytes for each {each}. {cause}: "
            f"{size:,} bytes. {self._limit.text}",
            advice=f"Keep the ids for each server under {self._fatal_rows(send):,} a step: use a "
            "smaller batch, fewer ids in a sample or more servers.",
            culprit=send.site,
        )

    def _describe_dense(self, graph: Graph, block: DenseBlock) -> Hazard:
        servers = block.whole_size // self._limit.size + 1
        return Hazard(
            title=f"The dense block {block.name!r} is too large to {block.direction}",
            evidence=f"It has {block.size:,} bytes, of {block.whole_size:,} that are divided "
            f"among {counted(block.servers, 'server')}. {self._limit.text}",
            advice=f"Split it over {max(servers, 2)} or more servers, or make it smaller. If it is "
            f"an embedding's table, {self._limit.sparse_layer} leaves it on the servers.",
            culprit=transfers.first_use(graph, block.parameter),
        )


def _optimizer_and_loss(args: Arguments, kwargs: Keywords) -> Any:
    return args[0], argument(args, kwargs, 1, "loss")


def _most_rows_for_a_server(send: SparseSend, arrays: list[Any]) -> int:
    import numpy

    ids = numpy.concatenate([array.ravel() for array in arrays]).astype("int64", copy=False)
    if send.is_merged:
        ids = numpy.unique(ids)
    if not send.sections:
        return int(-(-ids.size // send.servers))  # at the least, whatever the hash
    servers = numpy.searchsorted(numpy.cumsum(send.sections), ids, side="right")
    return int(numpy.bincount(servers).max())
