"""`rpc-size`: a block that is too large for one message to or from a parameter server."""

from __future__ import annotations

import ctypes
import sys
import weakref
from typing import Any, Iterator, NamedTuple, Sequence

from paddle_compile_hooks.record.graphs import ops_of
from paddle_compile_hooks.record.hazards import transfers
from paddle_compile_hooks.record.hazards.feeds import Feed
from paddle_compile_hooks.record.hazards.reporting import Alert, Reporter, counted, say
from paddle_compile_hooks.record.hazards.transfers import DenseBlock, SparseSend
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords, argument
from paddle_compile_hooks.shared import capabilities

RULE = "rpc-size"

# Where no feed is ever seen, a threshold is noted only if a usual batch would reach it.
USUAL_BATCH = 512

_TRANSPILE = (
    "paddle.{distributed,base}.transpiler.distribute_transpiler:DistributeTranspiler.transpile"
)
_FLEET = "paddle.distributed.fleet.meta_optimizers.{ps,parameter_server}_optimizer"
# Each may set brpc's limit anew, and sends nothing large before it returns.
_WORKER_STARTS = (
    "paddle.base.core:DistFleetWrapper.init_worker",
    "paddle.distributed.communicator:Communicator.init_with_ctx",
)
_MAX_BODY_SIZE = "_ZN4brpc5fLU6419FLAGS_max_body_sizeE"


class Transport(NamedTuple):
    """A message's limit in bytes, and the layer that keeps a table from travelling whole."""

    limit: int
    text: str
    sparse_layer: str


GRPC = Transport(
    capabilities.GRPC_LIMIT_BYTES,
    f"Paddle's gRPC transport aborts the process at {capabilities.GRPC_LIMIT_BYTES:,} bytes.",
    "fluid.layers.embedding(is_sparse=True)",
)
UNSTARTED = Transport(sys.maxsize, "", "")


def _started_brpc() -> Transport:
    """Reads brpc's own flag: what Paddle means to set it to does not reach it in every release."""
    core = capabilities.core()
    # The library that defines the classes of `core` has had several names.
    library = ctypes.CDLL(sys.modules[core.CPUPlace.__module__].__file__)
    try:
        limit = ctypes.c_uint64.in_dll(library, _MAX_BODY_SIZE).value
    except ValueError:  # this build does not export it
        return UNSTARTED
    text = f"brpc refuses over {limit:,} bytes, its max_body_size in this process."
    return Transport(limit, text, "static.nn.sparse_embedding")


class RpcSize:
    """Judges nothing until the limit is known, which for brpc is once a worker has started."""

    def __init__(self, hooks: Hooks, reporter: Reporter) -> None:
        self._reporter = reporter
        uses_brpc = capabilities.is_since(capabilities.SENDS_OVER_BRPC)
        self._transport = UNSTARTED if uses_brpc else GRPC
        self._awaiting_worker: weakref.WeakSet[Any] = weakref.WeakSet()  # programs
        self._largest_unjudged = 0
        self._awaiting_feed: dict[str, SparseSend] = {}
        self._fleet_servers: int | None = None
        self._stated: set[str] = set()
        hooks.after(_TRANSPILE, lambda args, *_: self.check_program(args[0].origin_program))
        hooks.after(f"{_FLEET}:ParameterServerOptimizer.minimize_impl", self._after_minimize)
        for target in _WORKER_STARTS if uses_brpc else ():
            hooks.after(target, self._after_worker_start)

    def check_program(self, program: Any) -> list[SparseSend]:
        """Reports what the shapes settle, and returns the sends that only a feed can settle."""
        unsettled = []
        for op in ops_of(program, ("send", "recv")):
            for block in transfers.dense_blocks(op, self._fleet_servers):
                if self._transport is UNSTARTED:
                    self._awaiting_worker.add(program)
                    self._largest_unjudged = max(self._largest_unjudged, block.size)
                elif block.size >= self._transport.limit:
                    self._reporter.report(self._describe_dense(program, block), count=1)
            send = transfers.sparse_send(op)
            if send is not None and self._needs_feed(send):
                unsettled.append(send)
        if self._fleet_servers:
            lookups = ops_of(program, ["distributed_lookup_table"])
            unsettled += [transfers.fleet_lookup(op, self._fleet_servers) for op in lookups]
        if self._transport is not UNSTARTED:
            self._state_threshold(unsettled)
        return unsettled

    def too_many_ids(self, send: SparseSend, parts: Sequence[Feed]) -> list[Any]:
        """Returns the fed arrays, or none where one message can hold all their ids."""
        read = (source.read(part) for source in send.sources for part in parts)
        arrays = [ids for ids in read if ids is not None]
        if arrays:
            self._awaiting_feed.pop(send.name, None)
        size = sum(ids.size for ids in arrays) * send.row_size
        return arrays if size >= self._transport.limit else []

    def check_feed(self, sends: list[SparseSend], parts: Sequence[Feed]) -> Iterator[Alert]:
        """Checks all parts as one, since the devices' gradients are gathered to be sent."""
        for send in sends:
            arrays = self.too_many_ids(send, parts)
            rows = _most_rows_for_a_server(send, arrays) if arrays else 0
            if rows * send.row_size >= self._transport.limit:
                cause = f"This batch puts at least {rows:,} rows into one message"
                yield self._describe_sparse(send, rows, cause)

    def check_batch_size(self, send: SparseSend, samples: int) -> None:
        """Checks batches that C++ reads, so that no feed will be seen."""
        if send.ids_per_sample is not None and not send.is_merged:
            self._awaiting_feed.pop(send.name, None)
            self._check_ids(send, samples * send.ids_per_sample)

    def open_questions(self) -> Iterator[str]:
        """Yields notes on what came near a limit, and was never settled."""
        default = capabilities.BRPC_DEFAULT_LIMIT_BYTES
        if self._transport is UNSTARTED and self._largest_unjudged >= default:
            yield (
                f"{RULE} was not checked, since no worker was started whose limit could be read: "
                f"a dense block has {self._largest_unjudged:,} bytes, and brpc's max_body_size is "
                f"{default:,} unless it is raised"
            )
        for send in list(self._awaiting_feed.values()):
            samples = self._fatal_samples(send)
            if samples is not None and samples <= USUAL_BATCH:
                threshold = self._threshold_text(send).rstrip(".")
                yield f"{RULE} was not checked, since no feed was seen: {threshold}"

    def _after_minimize(self, args: Arguments, kwargs: Keywords, result: Any) -> None:
        self._fleet_servers = args[0].role_maker._server_num()
        self.check_program(argument(args, kwargs, 1, "loss").block.program)

    def _after_worker_start(self, args: Arguments, kwargs: Keywords, result: Any) -> None:
        self._transport = _started_brpc()
        for program in list(self._awaiting_worker):
            self.check_program(program)

    def _needs_feed(self, send: SparseSend) -> bool:
        if send.is_merged:
            most = max(send.sections, default=self._transport.limit)
            return most * send.row_size >= self._transport.limit
        if send.declared_ids is not None and self._check_ids(send, send.declared_ids):
            return False
        return send.row_size > 0

    def _check_ids(self, send: SparseSend, ids: int) -> bool:
        """Reports a batch whose ids are too many however they are spread."""
        rows = -(-ids // send.servers)
        if rows * send.row_size < self._transport.limit:
            return False
        cause = f"The {ids:,} ids of a batch make {rows:,} rows"
        if send.servers > 1:
            cause += f" or more for one of the {send.servers} servers"
        self._reporter.report(self._describe_sparse(send, rows, cause), count=1)
        return True

    def _state_threshold(self, sends: list[SparseSend]) -> None:
        """Prints one line for each program, of the gradient that comes nearest to the limit."""
        by_feed = (send for send in sends if send.declared_ids is None and not send.is_merged)
        new = [send for send in by_feed if send.name not in self._stated]
        if not new:
            return
        self._stated.update(send.name for send in new)
        self._awaiting_feed.update({send.name: send for send in new})
        nearest = max(new, key=lambda send: send.row_size * (send.ids_per_sample or 1))
        say(f"note: {self._threshold_text(nearest)} The number of ids depends on the feed.")

    def _fatal_rows(self, send: SparseSend) -> int:
        return -(-self._transport.limit // send.row_size)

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

    def _describe_sparse(self, send: SparseSend, rows: int, cause: str) -> Alert:
        size = rows * send.row_size
        each = "distinct id" if send.is_merged else "id, repeats included"
        return Alert(
            RULE,
            send.name,
            title=f"The sparse block {send.name!r} is too large to send",
            evidence=f"It holds a row of {send.row_size:,} bytes for each {each}. {cause}: "
            f"{size:,} bytes. {self._transport.text}",
            advice=f"Keep the ids for each server under {self._fatal_rows(send):,} a step: use a "
            "smaller batch, fewer ids in a sample or more servers.",
            culprit=send.site,
        )

    def _describe_dense(self, program: Any, block: DenseBlock) -> Alert:
        servers = block.whole_size // self._transport.limit + 1
        return Alert(
            RULE,
            block.parameter or block.name,
            title=f"The dense block {block.name!r} is too large to {block.direction}",
            evidence=f"It has {block.size:,} bytes, of {block.whole_size:,} that are divided "
            f"among {counted(block.servers, 'server')}. {self._transport.text}",
            advice=f"Split it over {max(servers, 2)} or more servers, or make it smaller. If it is "
            f"an embedding's table, {self._transport.sparse_layer} leaves it on the servers.",
            culprit=transfers.first_use(program, block.parameter),
        )


def _most_rows_for_a_server(send: SparseSend, arrays: list[Any]) -> int:
    import numpy

    ids = numpy.concatenate([array.ravel() for array in arrays]).astype("int64", copy=False)
    if send.is_merged:
        ids = numpy.unique(ids)
    if not send.sections:
        return int(-(-ids.size // send.servers))  # at the least, whatever the hash
    servers = numpy.searchsorted(numpy.cumsum(send.sections), ids, side="right")
    return int(numpy.bincount(servers).max())
