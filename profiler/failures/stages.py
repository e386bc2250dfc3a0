"""The stages of a job, and which of them a traceback shows."""

from __future__ import annotations

import re

from profiler.failures.failure import Failure
from profiler.failures.known import CONVERTED_CODE, IMPORTING_PADDLE, PREDICTOR_CALL

CONNECTING = "connecting to its peers"
CONNECTED = "connected to a peer"
BUILDING = "building the graph"
OPTIMISING = "creating a predictor"
OPTIMISED = "past the creation of a predictor"
PREDICTING = "running a predictor"
EXECUTING = "running a program"
STEPPING = "running steps"

# A stage comes before those that it can run inside.
_BY_TRAIL = (
    (IMPORTING_PADDLE, "importing Paddle"),
    (r"paddle/\S*(?:dataloader|reader\.py)", "loading data"),
    (r"create_(?:paddle_)?predictor\(|AnalysisPredictor::(?:Init|Optimize|Prepare)", OPTIMISING),
    (PREDICTOR_CALL, PREDICTING),
    (r"paddle/\S+ (?:init_parallel_env|wait_server_ready)", CONNECTING),
    (r"paddle/\S+/(?:executor|partial_program|pir_partial_program)\.py", EXECUTING),
    (CONVERTED_CODE, "converting code with to_static"),
    (r"paddle/\S+ backward\b", "running the backward pass"),
    (r"paddle/\S+ (?:append_backward|append_op)\b", BUILDING),
    (r"paddle/\S+ (?:save|save_inference_model)\b", "saving a model"),
    (r"paddle/\S+ (?:load|load_inference_model|set_state_dict)\b", "loading a model"),
)


def stage_of(failure: Failure) -> str | None:
    trail = failure.trail
    return next((stage for pattern, stage in _BY_TRAIL if re.search(pattern, trail)), None)
