"""A time that a finding quotes is a part of the finding's own time."""

import re

import pytest

from analysis.test_ledger import random_process
from analysis.test_startup import OWN, launched, step
from captures import Script, library_frame, paddle_frame
from paddle_compile_hooks.shared import records
from profiler.analysis import analyse, wording

RUN = paddle_frame("run", 7, "paddle/base/executor.py")
SECONDS_IN = {"s": 1, "ms": 1e-3, "µs": 1e-6}
OF_ANOTHER_THING = re.compile(r"The second one took (only )?[\d.]+ m?s")


def times_in(text):
    return [float(n) * SECONDS_IN[unit] for n, unit in re.findall(r"([\d.]+) ([mµ]?s)\b", text)]


@pytest.mark.parametrize("seed", range(100))
def test_no_quoted_time_exceeds_its_finding(seed):
    for finding in analyse([random_process(seed)]).findings:
        (whole,) = times_in(wording.duration(finding.seconds))
        text = OF_ANOTHER_THING.sub("", f"{finding.title} {finding.evidence} {finding.advice}")
        assert max(times_in(text), default=0) <= whole, text


def test_a_stages_longest_call_is_without_the_stages_inside_it():
    script = Script(cpp_is_timed=True)
    for own in 0.2, 0.6:
        with script.span("executor", "Convert", records.STAGE):
            script.work(own, RUN)
            with script.span("executor", "Build", records.STAGE):
                script.work(2, RUN)

    inner, outer = script.analysed().findings

    assert (times_in(inner.evidence), times_in(outer.evidence)) == ([2], [0.6])


def test_the_longest_translation_is_without_the_collections_in_it():
    script = Script()
    with script.span("to_static", "translate", records.TRACE, by_sot=True, final=True):
        script.work(0.6, RUN)
        script.collect(2, RUN)

    _, translation = script.analysed().findings

    assert times_in(translation.evidence) == [0.6]


def test_a_finding_that_is_only_partly_compile_time_has_no_phase():
    script = launched()
    parser = library_frame("load", "yaml/__init__.py"), library_frame("node", "yaml/composer.py")
    script.work(1, OWN, *parser)
    with script.span("predictor", "create", records.PREDICTOR, final=True):
        script.work(0.2, OWN, *parser)
    step(script)

    build = script.analysed()

    (finding,) = build.findings
    assert finding.seconds > build.compile_seconds and finding.phase is None
