"""Runs of one model at several sizes, on a fake clock."""

from captures import Script, loop
from paddle_compile_hooks.shared import records
from profiler.analysis import analyse
from profiler.analysis.model import Ending, FirstRun
from reports import made_up
from reports.made_up import CLIP, MINIMIZE, MODEL, OPTIMIZER, RUN, paddle

ATTRS = paddle("framework.py", 2100, "all_attrs")
EXECUTOR = paddle("executor.py", 770, "run")


def run(size, stall=0.0, executor=0.0, found=False, is_sampled=True):
    """0.1 s of ops for each unit of size, a stall spent mostly in a callee, and the executor."""
    job = made_up.Job()
    job.process.release = (1, 7)
    job.add_ops(10 * size, "mul", "construct", MODEL)
    for _ in range(10 if stall else 0):
        job.spend(stall * 0.01, "optimizer", MINIMIZE, OPTIMIZER, CLIP._replace(line=536))
        job.spend(stall * 0.03, "optimizer", MINIMIZE, OPTIMIZER, CLIP._replace(line=536), ATTRS)
        job.spend(stall * 0.06, "optimizer", MINIMIZE, OPTIMIZER, CLIP._replace(line=537), ATTRS)
    if executor:
        job.spend(executor, "executor", RUN, EXECUTOR, paddle("executor.py", 90, "run_core"))
        job.first_runs = [FirstRun(RUN, 10 * size, executor, (), None, None, None)]
    if not is_sampled:
        job.process.samples.clear()
    return profile_of(job, [made_up.clip_finding(stall)] if found else [])


def profile_of(job, findings):
    return made_up.profile_of(job, findings=findings)


def clip_seconds(size):
    return 1e-3 * size**2 + 4e-5 * size**3


def stalling(sizes=(6, 12, 18, 27)):
    """Only the largest run has a finding."""
    return {n: run(n, stall=clip_seconds(n), found=n == max(sizes)) for n in sizes}


OUTER, INNER, BODY = (paddle("backward.py", line, "append_backward") for line in (20, 21, 22))
SCAN = paddle("framework.py", 50, "name_struct")


def nested(size, seconds, lengths=lambda size: (2 * size, 6 * size + 3)):
    """A really analysed run: 10 ops for each unit of size, then a nest that takes this long."""
    script = Script(seed=size)
    script.ops(10 * size)
    parameters, ops = lengths(size)
    for iteration in range(1, parameters + 1):
        loops = loop(OUTER, parameters, iteration, "Parameter"), loop(INNER, ops, 1, "Operator")
        script.work(seconds / parameters, BODY, loops=loops)
    return script


def analysed(script):
    return analyse([script.ended()])


def first_run(stages, ops=10, imports=()):
    """A really analysed run from its launch: imports, ops, and a first step with these stages."""
    script = Script(release=(3, 3), cpp_is_timed=True, fixes_available=["instruction-ids"])
    script.process.launch = script.now
    for package, seconds in dict(imports).items():
        script.process.preludes.append((script.now, script.now + seconds, records.IMPORT + package))
        script.work(seconds)
    script.ops(ops)
    with script.span(
        "executor", "Executor.run", records.RUN, step=True, program=1, ops=ops
    ) as step:
        for name, seconds in stages.items():
            with script.span("executor", name, records.STAGE):
                script.work(seconds, EXECUTOR)
        script.work(0.01, EXECUTOR)
    script.process.results[records.STEP] = step.start, step.end
    return script


def failed(profile):
    profile.ending = Ending(records.FAILED, "KeyError")
    return profile
