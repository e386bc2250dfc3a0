"""The findings about a whole launch, on a fake clock: imports, predictors, workers, servers."""

import pytest

from analysis.test_startup import BATCH, CALL, IMPORTING, OWN, launched, step
from captures import MAIN, library_frame
from paddle_compile_hooks.shared import records
from profiler.analysis import analyse, wording
from profiler.analysis.stacks.call_tree import call_tree
from profiler.capture.model import Blocked, ChildDied, Frame, Import, Predictor, Sample, Steps
from profiler.reports.summary import summary

IN_PADDLEX = library_frame("_create", "paddlex/inference/models/common/static_infer.py")
QUEUE = library_frame("get", "queue.py"), library_frame("wait", "threading.py")
THREAD = library_frame("_bootstrap", "threading.py"), library_frame("run", "threading.py")
DECODE = Frame("train.py", 70, "decode")


def rules_of(build):
    return [finding.rule for finding in build.findings]


def imports(script, package, seconds, inside=(), site=MAIN, **scheduling):
    """Comes before the sampler. `inside` has the arguments for the packages that it imports."""
    start = script.now
    for each in inside:
        imports(script, *each, site=library_frame("<module>", f"{package}/__init__.py", 3))
    script.now = script._next_sample = script.now + seconds
    script.process.imports.append(Import(package, start, script.now, site, **scheduling))


def make(script, model, seconds=0.1, *stack, stamp=1):
    start = script.now
    with script.span("predictor", "create", records.PREDICTOR, subject=model, final=True):
        script.work(seconds, *stack)
    making = start, script.now
    script.process.predictors.append(Predictor(0, model, stamp, MAIN, making, is_cacheable=True))
    return len(script.process.predictors) - 1


def change(script, index, **fields):
    script.process.predictors[index] = script.process.predictors[index]._replace(**fields)


def run(script, index, seconds=0.05, *stack, kind=records.PREDICTION):
    process, start = script.process, script.now
    script.work(seconds, *stack)
    earlier = process.predictors[index].first_runs
    runs = (*earlier, (start, script.now))
    change(script, index, first_runs=runs, run_start=runs[0][0], run_site=OWN, runs=len(runs))
    change(script, index, shapes=((1, 3, 1100, 800),))
    process.results.setdefault(kind, (start, script.now))
    process.predictions += [(start, script.now)] * (kind == records.PREDICTION)


def idle(script, seconds, *stack, kind=None):
    end = script.now + seconds
    script.process.blocked.append(Blocked(script.now, end, False, None, kind, None, True))
    script.work(seconds, *stack)


def test_an_import_is_a_finding_with_its_costliest_packages_but_paddles_own_is_none():
    script = launched()
    imports(script, "toolkit", 0.2, [("pandas", 1, [("pytz", 0.1)]), ("paddle", 5, [("PIL", 2)])])
    step(script)

    profile = analyse([script.ended()])

    (finding,) = profile.findings
    assert (finding.rule, finding.user_site) == ("import", MAIN)
    assert finding.seconds == pytest.approx(1.3)
    assert "pandas 1.1 s" in finding.evidence
    assert "PIL" not in finding.evidence
    rows = {row["package"]: row for row in summary(profile)["imports"]}
    assert list(rows) == ["paddle", "PIL", "toolkit", "pandas", "pytz"]
    assert (rows["pandas"]["seconds"], rows["pytz"]["imported_by"]) == (
        pytest.approx(1.1),
        "pandas",
    )


def test_an_import_has_one_figure_in_the_finding_the_bar_the_tree_the_flame_graph_and_its_line():
    script = launched()
    script.process.sources = {OWN.file: {OWN.line: "import toolkit"}}
    imports(script, "small", 0.3)
    inside = [("paddle_compile_hooks", 0.1, [("json", 0.1)]), ("pandas", 1), ("paddle", 3)]
    imports(script, "toolkit", 0.7, inside, site=OWN)
    script.process.samples.append(Sample(script.now - 0.5, script.now, (MAIN, OWN, IMPORTING)))
    step(script)

    build = script.analysed()

    (finding,) = build.findings
    tree = {package.name: package for package in build.imports}
    calls = list(call_tree(build, build.wait).root.walk())
    figures = [finding.seconds, finding.source[0].seconds, tree["toolkit"].seconds]
    figures += [build.startup.parts["import toolkit"]]
    figures += [call.seconds for call in calls if call.frame.function == "import toolkit"]
    assert figures == pytest.approx([1.7] * 5)
    assert [child.name for child in tree["toolkit"].children] == ["pandas"]
    assert [c.seconds for c in calls if c.frame.function == "import pandas"] == [pytest.approx(1)]
    assert build.startup.parts[records.PROFILER] == pytest.approx(0.2)


def test_a_librarys_line_is_never_the_users():
    script = launched()
    imports(script, "pandas", 3, site=IN_PADDLEX)
    step(script)

    assert [(f.rule, f.user_site) for f in script.analysed().findings] == [("import", None)]


def test_a_package_that_is_imported_in_parts_stands_once_in_the_tree():
    script = launched()
    imports(script, "toolkit", 0.2, [("lazy", 1), ("pandas", 1.5), ("lazy", 1, [("core", 0.5)])])
    step(script)

    (toolkit,) = script.analysed().imports

    rows = [(each.name, round(each.seconds, 3), len(each.children)) for each in toolkit.children]
    assert rows == [("lazy", 2.5, 1), ("pandas", 1.5, 0)]


@pytest.mark.parametrize(("wakings", "rules"), [(3, ["waiting"]), (900, ["import"])])
def test_a_long_sleep_in_an_early_import_is_a_wait_and_a_cold_disk_is_not(wakings, rules):
    script = launched()
    imports(script, "phonemes", 5.2, asleep=5, wakings=wakings)
    step(script)

    build = script.analysed()

    assert rules_of(build) == rules
    assert build.findings[0].title.startswith("Importing phonemes")
    assert build.findings[0].user_site == MAIN


def test_a_cold_disk_under_paddles_import_is_no_finding():
    script = launched()
    start = script.now
    script.sleep(6, IMPORTING, on_disk=True)
    script.process.imports.append(Import("paddle", start, script.now, MAIN))
    step(script)

    assert script.analysed().findings == []


def test_missing_bytecode_takes_its_time_from_the_imports_and_names_the_command():
    script = launched()
    imports(script, "paddle", 6)
    script.process.compiled = [(1.5, 3.5, "/my env/site-packages"), (4, 6, "/my env/site-packages")]
    step(script)

    (finding,) = script.analysed().findings

    assert script.analysed().startup.parts["compiling bytecode"] == finding.seconds
    assert (finding.rule, finding.seconds, finding.count) == ("no-bytecode", pytest.approx(4), 2)
    assert "compileall -q -j 0 '/my env/site-packages'`" in finding.advice


@pytest.mark.parametrize(("caller", "advice"), [(IN_PADDLEX, "--fix"), (OWN, "CSafeLoader")])
def test_yaml_that_is_parsed_in_python_is_named(caller, advice):
    script = launched()
    script.process.fixes_available = ["yaml-loader"]
    parser = library_frame("load", "yaml/__init__.py"), library_frame("node", "yaml/composer.py")
    script.work(0.2, caller, *parser)
    step(script)

    (finding,) = script.analysed().findings

    assert finding.culprit == caller and advice in finding.advice


def test_a_pipelines_start_ends_when_its_last_predictor_has_run():
    script = launched()
    small, large = make(script, "a/small.json"), make(script, "b/large.json")
    run(script, small)
    run(script, large, 6)
    answered = script.now
    run(script, small, kind=records.STEP)
    run(script, large, 5.5, kind=records.STEP)

    build = script.analysed()

    assert build.startup.seconds == pytest.approx(answered)
    assert build.startup.next_seconds == pytest.approx(5.55)
    (finding,) = build.findings
    assert (finding.rule, finding.culprit) == ("first-step", OWN) and "b/large" in finding.title
    assert "1 × 3 × 1,100 × 800" in finding.evidence and "took 5.5 s" in finding.evidence
    assert "scale that down" in finding.advice


def test_the_input_is_not_blamed_for_a_slow_first_prediction_that_is_the_only_one():
    script = launched()
    run(script, make(script, "model.json"), 6)

    (finding,) = script.analysed().findings

    assert finding.rule == "first-step"
    assert finding.advice.startswith("Let the job run a second one.")


@pytest.mark.parametrize("between", ["a next answer", "an idle server"])
def test_a_predictor_that_first_runs_for_a_later_request_is_no_part_of_the_start(between):
    script = launched()
    common, rare = make(script, "common.json"), make(script, "rare.json")
    run(script, common)
    answered = script.now
    if between == "a next answer":
        run(script, common, kind=records.STEP)
        script.work(3, OWN)
    else:
        idle(script, 3, library_frame("select", "selectors.py"))
    run(script, rare, 4)

    build = script.analysed()

    assert (build.startup.seconds, build.findings) == (pytest.approx(answered), [])


def test_a_first_step_that_only_warms_up_is_not_blamed_on_its_input():
    script = launched()
    script.work(5, OWN, CALL)
    script.process.results[records.STEP] = script.now - 0.1, script.now
    script.process.steps = Steps(10, 0, 0.2, 2.25, True)

    build = script.analysed()

    (finding,) = build.findings
    assert finding.rule == "first-step" and "warm it up" in finding.advice
    assert finding.advice.startswith("If the second had as large an input")  # that is not recorded
    assert wording.after_the_start(build) == "10 steps ran. After the first, each took 0.25 s."


@pytest.mark.parametrize(
    ("other", "ending", "is_named"),
    [
        ("used.json", records.FINISHED, True),
        ("spare.json", records.FINISHED, False),  # a pool's
        ("used.json", records.INTERRUPTED, False),
    ],
)
def test_a_predictor_that_is_never_run(other, ending, is_named):
    script = launched()
    used = make(script, other)
    make(script, "spare.json", 2, IN_PADDLEX)
    run(script, used)
    script.process.ending = ending

    (finding,) = script.analysed().findings

    assert (finding.rule == "unused-predictor") == is_named
    assert ("use_...=False" in finding.advice) == is_named and "config." not in finding.advice
    assert ("--cache" in finding.advice) != is_named


@pytest.mark.parametrize(("outcome", "work"), [("hit", 2), ("hit", 0.2), ("miss: no entry", 2)])
def test_loading_from_the_cache_and_storing_in_it_leave_nothing_to_do(outcome, work):
    script = launched()
    index = make(script, "net.json", 2.2, IN_PADDLEX)
    change(script, index, cache=outcome, cache_work=((script.now - work, script.now),))
    run(script, index)

    assert script.analysed().findings == []


@pytest.mark.parametrize(
    ("outcome", "models", "advice"),
    [
        ("miss: no entry", 2, "the cache has stored it, and will hit."),
        ("miss: no entry; not stored: full", 2, "keep the process running."),
        ("off", 2, "skip this."),
        ("off", 3, "`use_...=False` options of `PaddleOCR(...)`."),
    ],
)
def test_the_advice_on_a_pipelines_start_follows_from_its_cache_and_stages(outcome, models, advice):
    script = launched()
    for number in range(models):
        index = make(script, f"{number}.json", 1, IN_PADDLEX)
        change(script, index, cache=outcome)
        run(script, index)

    (finding,) = script.analysed().findings

    assert finding.advice.endswith(advice)


@pytest.mark.parametrize(
    ("are_freed", "stamps", "count"),
    [(True, "1111", 3), (False, "1111", None), (True, "1234", None)],
)
def test_only_a_predictor_that_replaces_the_same_model_is_made_again(are_freed, stamps, count):
    script = launched()
    for stamp in stamps:
        index = make(script, "net.json", 1, stamp=int(stamp))
        run(script, index)
        change(script, index, freed=script.now if are_freed else None)

    again = [each.count for each in script.analysed().findings if each.rule == "predictor-again"]

    assert again == ([count] if count else [])


def waits_for_worker(script, own, theirs, is_working, seconds=4):
    end = script.now + seconds
    script.process.workers.append((Sample(script.now + 0.4, end, theirs), is_working))
    script.sleep(seconds, *own)


@pytest.mark.parametrize(
    ("own", "theirs", "is_working", "title", "advice"),
    [
        (QUEUE, (), True, "another thread, and the worker is busy in decode", "do less"),
        ((BATCH,), (), True, "first batch, and the worker is busy in decode", "do not help"),
        (QUEUE, (library_frame("recv", "ssl.py"),), False, "waits for a host in decode", "proxy"),
        ((BATCH,), (), False, "the worker hangs in decode", "waits for"),
    ],
)
def test_a_wait_is_followed_into_its_worker(own, theirs, is_working, title, advice):
    script = launched()
    waits_for_worker(script, (OWN, *own), (MAIN, *THREAD, DECODE, *theirs), is_working)
    step(script)

    (finding,) = script.analysed().findings

    assert (finding.culprit, finding.user_site) == (DECODE, OWN)
    assert finding.title.startswith("prepare waits") and finding.title.endswith(title)
    assert advice in finding.advice and finding.seconds == pytest.approx(4, abs=0.1)


def test_a_torn_sample_of_a_workers_model_is_not_its_first_result():
    script = launched()
    in_the_model = (*THREAD, DECODE, CALL)
    for start, end, stack in (0.1, 0.3, in_the_model), (0.3, 0.4, THREAD), (0.6, 4, in_the_model):
        script.process.workers.append((Sample(script.now + start, script.now + end, stack), True))
    script.sleep(4, OWN, *QUEUE)

    assert [finding.culprit for finding in script.analysed().findings] == [DECODE]


def test_a_worker_is_not_blamed_for_a_wait_on_a_host():
    script = launched()
    waits_for_worker(script, (OWN, library_frame("recv", "ssl.py")), (*THREAD, DECODE), True)
    step(script)

    assert [finding.culprit for finding in script.analysed().findings] == [OWN]


@pytest.mark.parametrize(("goes_on", "status"), [(False, "SIGKILL"), (True, None)])
def test_a_dead_child_explains_only_a_wait_that_never_ends(goes_on, status):
    script = launched()
    script.process.dead_children.append(ChildDied(script.now, 77, "python", -9))
    idle(script, 8, OWN)
    script.process.ending = records.INTERRUPTED
    if goes_on:
        step(script)

    (finding,) = script.analysed().findings

    assert finding.title.partition("has died with ")[2] == (status or "")


@pytest.mark.parametrize(
    ("stack", "kind", "rules"),
    [
        ([library_frame("select", "selectors.py")], None, []),
        (QUEUE, None, []),
        ([library_frame("accept", "socket.py")], records.A_CLIENT, []),
        ([library_frame("readinto", "socket.py")], records.A_HOST, ["waiting"]),
    ],
)
def test_a_server_that_idles_is_spared_but_not_its_download(stack, kind, rules):
    script = launched()
    index = make(script, "net.json")
    idle(script, 60, OWN, *stack, kind=kind)
    run(script, index)

    profile = analyse([script.ended()])

    assert rules_of(profile.slowest) == rules
    assert wording.verdict(profile).startswith("Nothing to fix") == (not rules)


@pytest.mark.parametrize(("ending", "count"), [(records.FINISHED, 0), (records.INTERRUPTED, 1)])
def test_own_work_is_no_finding_in_a_job_that_ends_with_no_model(ending, count):
    script = launched()
    script.work(30, OWN)
    script.process.ending = ending

    assert len(script.analysed().findings) == count


def test_a_call_in_a_loop_is_not_advised_to_be_kept_in_a_file():
    script = launched()
    script.process.sources = {OWN.file: {6: "    for page in pages:", 7: "        check(page)"}}
    script.work(8, OWN)
    step(script)

    (finding,) = script.analysed().findings

    assert "do less" in finding.advice and "file" not in finding.advice


def test_a_long_start_with_no_single_cause_is_not_called_well():
    script = launched()
    for line in range(10):
        script.work(2.5, Frame("train.py", line, f"part_{line}"))
    step(script)

    verdict = wording.verdict(analyse([script.ended()]))

    assert verdict.startswith("No single cause stands out") and "own work" in verdict


def test_sots_translating_is_one_finding():
    script = launched()
    with script.span("to_static", "translate", records.TRACE, by_sot=True, final=True):
        for index in range(300):
            helper = Frame("paddle/jit/sot/dispatcher.py", 5, f"dispatch_{index % 2}", "paddle")
            script.work(0.02, helper)

    (finding,) = script.analysed().findings

    assert (finding.rule, finding.seconds) == ("translation", pytest.approx(6))
    assert "ENABLE_FALL_BACK=False" in finding.advice and "scale" not in finding.advice


def test_a_cheap_break_keeps_its_cost_within_a_slow_translation():
    script = launched()
    helper = Frame("paddle/jit/sot/dispatcher.py", 5, "dispatch", "paddle")
    for seconds, detail in (6, {"graph_breaks": ["Break"]}), (0.02, {"follows_break": True}):
        with script.span("to_static", "translate", records.TRACE, by_sot=True, **detail):
            script.work(seconds, helper)

    build = script.analysed()

    assert [finding.rule for finding in build.findings] == ["translation"]
    assert [each.seconds for each in build.tracing.breaks] == [pytest.approx(0.02)]
