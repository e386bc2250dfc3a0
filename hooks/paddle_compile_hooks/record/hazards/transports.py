"""The transports to a parameter server, and the largest message that each takes."""

from __future__ import annotations

import ctypes
import sys
from typing import NamedTuple

from paddle_compile_hooks.shared import capabilities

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


def started_brpc() -> Transport:
    """Reads the flag itself: what Paddle means to set it to does not reach it in every release."""
    core = capabilities.core()
    # The library that defines the classes of `core` has had several names.
    library = ctypes.CDLL(sys.modules[core.CPUPlace.__module__].__file__)
    try:
        limit = ctypes.c_uint64.in_dll(library, _MAX_BODY_SIZE).value
    except ValueError:  # this build does not export it
        return UNSTARTED
    text = f"brpc refuses over {limit:,} bytes, its max_body_size in this process."
    return Transport(limit, text, "static.nn.sparse_embedding")
