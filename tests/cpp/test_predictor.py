"""The phase `predictor`. Each piece of advice is followed, to see that it does what it says."""

import re

import numpy
import pytest

from paddle_compile_hooks.shared.known_stalls import ANY_START, MADE_AGAIN
from profiler.analysis.detectors.advice import remedy_for
from profiler.analysis.detectors.case import REPEATED
from sampling import any_time_meets
from support import is_release

pytestmark = pytest.mark.paddle("2.6", "3")
PIR = is_release("3")


@pytest.fixture
def served(eager, tmp_path):
    from cpp import served

    served.path = served.export(tmp_path / "net")
    return served


@pytest.fixture
def started(served, record):
    """Gives a predictor's first prediction, and the analysis of its start."""

    def start(change=lambda config: None, path=None):
        config = served.config_of(path or served.path)
        change(config)
        with record() as seen:
            output = served.start(config)
        return output, seen.build

    return start


def passes_in(build):
    return {span.label for span in build.process.spans if span.detail.role == "pass"}


def advised_to_delete(build, stage):
    return re.findall(r'delete_pass\("(\w+)"\)', remedy_for(build.process, stage, ANY_START))


def test_each_part_of_the_start_is_named(started):
    _, build = started()

    on_3 = {"ReadModule", "SaveOrLoadPirParameters", "constant_folding_pass", "BuildInstruction"}
    on_2 = {"LoadProgramDesc", "LoadModel", "conv_bn_fuse_pass", "Analyzer::Run"}
    assert {"PrepareExecutor", *(on_3 if PIR else on_2)} <= {each.name for each in build.passes}
    assert list(build.phases) == ["predictor"]


def test_each_pass_that_we_advise_to_delete_can_be_deleted(started):
    _, build = started()
    advised = {name for stage in passes_in(build) for name in advised_to_delete(build, stage)}

    _, without = started(lambda config: [config.delete_pass(name) for name in advised])

    assert len(advised) > 10
    assert advised.isdisjoint(passes_in(without))


def test_the_advice_for_each_pass_changes_no_prediction(started, served, eager):
    """Each is followed alone, since one deleted pass can hide the harm of deleting another."""
    expected, build = started()
    for stage in passes_in(build):
        config = served.config_of(served.path)
        for name in advised_to_delete(build, stage):
            config.delete_pass(name)
        predictor = eager.inference.create_predictor(config)

        for _ in range(3):
            output = served.predict(predictor)
            numpy.testing.assert_allclose(output, expected, atol=1e-5, err_msg=stage)


@pytest.mark.paddle("3")
def test_the_advice_for_constant_folding_keeps_the_pass_and_spares_it_work(started):
    def executors_started(build):
        (folding,) = (span for span in build.process.spans if span.label == "constant_folding_pass")
        return sum(calls for name, calls, _ in folding.detail.inside if name == "BuildInstruction")

    _, build = started()
    advised = advised_to_delete(build, "constant_folding_pass")
    _, without = started(lambda config: [config.delete_pass(name) for name in advised])

    assert executors_started(without) < executors_started(build) / 2


@pytest.mark.paddle("2.6")
def test_the_saved_model_skips_the_passes(started, tmp_path):
    expected, build = started(lambda config: config.enable_save_optim_model(True))
    output, again = started(lambda config: config.switch_ir_optim(False), tmp_path / "_optimized")

    assert "enable_save_optim_model" in remedy_for(build.process, ANY_START)
    assert not any(name.endswith("fuse_pass") for name in passes_in(again))
    numpy.testing.assert_allclose(output, expected, atol=1e-5)


def test_a_clone_is_advised_only_where_it_saves_the_passes(served, record, eager):
    predictor = eager.inference.create_predictor(served.config_of(served.path))
    with record() as seen:
        served.predict(predictor.clone())

    optimises_again = "constant_folding_pass" in passes_in(seen.build)
    assert optimises_again == ("again" in remedy_for(seen.build.process, MADE_AGAIN)) == PIR
    assert list(seen.build.phases) == ["predictor"]


def test_a_predictor_made_again_is_repeated_work(served, record, monkeypatch, tmp_path):
    any_time_meets(monkeypatch, REPEATED)
    other = served.export(tmp_path / "other")
    with record() as seen:
        for path in (other, *[served.path] * 4):
            served.start(served.config_of(path))

    (finding,) = (f for f in seen.result.findings if f.kind == "repeated-work")
    assert (finding.rule, finding.count, finding.phase) == ("predictor-again", 3, "predictor")
    assert finding.culprit.function == "start" and served.path in finding.evidence
    assert finding.user_site.function.startswith("test_")
