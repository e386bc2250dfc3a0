"""Relates a job's processes to one another: the user's clock, and what workers did for a server."""

from __future__ import annotations

import dataclasses
from typing import Sequence

from paddle_compile_hooks.shared.records import PREDICTION
from profiler.analysis.stacks.samples import tally
from profiler.analysis.time.first_result import first_result
from profiler.analysis.time.slices import BEFORE_WORKER
from profiler.capture.model import Process

WORKERS_ANSWER = "a worker's first answer"


def within_the_job(process: Process, job: Sequence[Process]) -> Process:
    """Returns the process with what the others on its host add to its start."""
    if process.launch is None:
        return process
    others = [each for each in job if each.host == process.host and each is not process]
    process = dataclasses.replace(process, preludes=process.preludes[:])
    _go_back_to_the_launch(process, others)
    if not process.results and any(each.is_listening for each in process.blocked):
        _adopt_answers(process, [each for each in others if each.is_helper and each.results])
    return process


def _go_back_to_the_launch(process: Process, others: Sequence[Process]) -> None:
    """Begins its start with that of the processes that ran as it began: the user has waited."""
    own = since = process.launch or 0.0
    shifts = ((each.launch, each.end, each.origin - process.origin) for each in others)
    lives = [(start + shift, end + shift) for start, end, shift in shifts if start is not None]
    for start, end in sorted(lives, reverse=True):
        since = start if start < since <= end else since
    process.launch = since
    process.preludes.append((since, own, BEFORE_WORKER))


def _adopt_answers(server: Process, workers: Sequence[Process]) -> None:
    """Ends a server's start with its workers' first answer, and counts their runs as its own."""
    answers = []
    for worker in workers:
        end, shift = first_result(worker, [], []), worker.origin - server.origin
        answers += [(min(worker.results.values())[0] + shift, end + shift)] if end else []
    if answers:
        answer = min(answers, key=lambda each: each[1])
        server.results = {PREDICTION: answer}
        server.preludes.append((*answer, WORKERS_ANSWER))
    copies = (each for worker in workers for each in worker.predictors if each.making is None)
    runs = tally(((each.model, each.stamp), each.runs) for each in copies)
    server.predictors = [
        own._replace(runs=own.runs + int(runs.pop((own.model, own.stamp), 0)))
        for own in server.predictors
    ]
