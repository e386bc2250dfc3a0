"""A rule is one module and one row of the manual."""

import sys

import pytest

from analysis.test_startup import OWN, launched
from profiler.analysis import analyse, detectors, wording
from profiler.analysis.detectors.case import PRECEDENCES, Threshold
from profiler.analysis.detectors.detection import all_detectors
from profiler.reports import html
from profiler.reports.summary import summary
from support import ROOT

NEW_RULE = """
from profiler.analysis.detectors.case import Precedence, detector
from profiler.analysis.detectors.case import Threshold
from profiler.analysis.findings import SLOW, Finding

@detector(Precedence.CHORE)
def detect(case):
    slices = [each for each in case.samples if each.stack[-1].function == "prepare"]
    if case.matters(slices, Threshold(1, 0.1)):
        yield Finding(SLOW, "It prepares", "Sampled.", "Prepare less.", rule="preparing",
                      slices=slices, culprit=slices[0].stack[-1], cause="preparing")
"""


@pytest.fixture
def new_rule(tmp_path, monkeypatch):
    (tmp_path / "preparing.py").write_text(NEW_RULE)
    monkeypatch.setattr(detectors, "__path__", [*detectors.__path__, str(tmp_path)])
    yield
    del PRECEDENCES[sys.modules.pop(f"{detectors.__name__}.preparing").detect]


def test_a_new_module_is_all_that_a_rule_needs(new_rule):
    script = launched()
    script.ops(5)
    script.work(3, OWN)

    profile = analyse([script.ended()])

    assert wording.verdict(profile).endswith("went to preparing in prepare (train.py:7).")
    assert [finding["rule"] for finding in summary(profile)["findings"]] == ["preparing"]
    assert "Prepare less." in html.render(profile)


def test_the_manual_gives_each_threshold():
    manual = " ".join((ROOT / "docs/findings.md").read_text(encoding="utf-8").split())
    modules = {detect.__module__ for detect in all_detectors()}
    modules.add(Threshold.__module__)
    values = [value for name in modules for value in vars(sys.modules[name]).values()]
    words = {
        f"{each.seconds:g} s and {each.share * 100:g}% of "
        + ("the start" if each.of_start else "compile time")
        for each in values
        if isinstance(each, Threshold)
    }

    assert words and {each for each in words if f" {each}" not in manual} == set()
