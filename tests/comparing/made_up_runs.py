"""Runs of one model at several sizes, on a fake clock."""

from profiler.analysis.model import FirstRun
from reports import made_up
from reports.made_up import CLIP, MINIMIZE, MODEL, OPTIMIZER, RUN, paddle

ATTRS = paddle("framework.py", 2100, "all_attrs")
EXECUTOR = paddle("executor.py", 770, "run")


def run(size, stall=0.0, executor=0.0, found=False):
    """0.1 s of ops for each unit of size, a stall spent mostly in a callee, and the executor."""
    job = made_up.Job()
    job.add_ops(10 * size, "mul", "construct", MODEL)
    for _ in range(10 if stall else 0):
        job.spend(stall * 0.01, "optimizer", MINIMIZE, OPTIMIZER, CLIP._replace(line=536))
        job.spend(stall * 0.03, "optimizer", MINIMIZE, OPTIMIZER, CLIP._replace(line=536), ATTRS)
        job.spend(stall * 0.06, "optimizer", MINIMIZE, OPTIMIZER, CLIP._replace(line=537), ATTRS)
    if executor:
        job.spend(executor, "executor", RUN, EXECUTOR, paddle("executor.py", 90, "run_core"))
        job.build.first_runs = [FirstRun(RUN, 10 * size, executor, (), None, None, None)]
    return profile_of(job, [made_up.clip_finding(stall)] if found else [])


def profile_of(job, findings):
    job.build.findings = findings
    return made_up.profile_of(job, findings=findings)


def clip_seconds(size):
    return 1e-3 * size**2 + 4e-5 * size**3


def stalling(sizes=(6, 12, 18, 27)):
    """Only the largest run has a finding."""
    return {n: run(n, stall=clip_seconds(n), found=n == max(sizes)) for n in sizes}
