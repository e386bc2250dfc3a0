import random

import pytest

from captures import MAIN, Script, loop, paddle_frame
from profiler.analysis import analyse
from profiler.analysis.detectors import advice
from profiler.capture.model import Frame, Rescan

OUTER, INNER, BODY = (Frame("train.py", line, "decay") for line in (10, 11, 12))
CLIP = [
    paddle_frame("append_gradient_clip_ops", n, "paddle/fluid/clip.py") for n in (535, 538, 539)
]


def verdicts(script):
    return [(finding.kind, finding.culprit) for finding in script.analysed().findings]


def nested(
    outer_item, inner_item, frames=(OUTER, INNER, BODY), iterations=393, length=4240, **fields
):
    script = Script(**fields)
    script.ops(4243)
    for iteration in range(1, iterations + 1):

        def loops(chance, iteration=iteration):
            inner = loop(frames[1], length, chance.randint(1, length), inner_item)
            return loop(frames[0], iterations, iteration, outer_item, frames[0].line + 9), inner

        script.work(4 / iterations, frames[2], loops=loops)
    return script


def test_a_nest_over_the_graph_is_superlinear_in_checkable_numbers():
    (finding,) = nested("Parameter", "Operator").analysed().findings

    assert (finding.kind, finding.culprit, finding.user_site) == ("superlinear", OUTER, OUTER)
    assert "393 parameters (line 10) × 4,240 ops (line 11)" in finding.evidence
    assert finding.seconds == pytest.approx(4, rel=0.05)
    assert finding.last_op == "tanh, the 4,243rd from train.py:40"


@pytest.mark.parametrize(
    "nest",
    [
        {"outer_item": "int", "inner_item": "Operator"},
        {"outer_item": "Parameter", "inner_item": "int"},
        {"outer_item": "list", "inner_item": "str"},
        {"outer_item": "Operator", "inner_item": "Operator", "iterations": 4},
        {"outer_item": "Operator", "inner_item": "Variable", "length": 12},
    ],
)
def test_a_nest_with_a_fixed_side_is_slow_at_most(nest):
    assert verdicts(nested(**nest)) == [("slow", BODY)]


def test_the_table_of_stalls_adds_advice_and_makes_no_finding(monkeypatch):
    script = nested("Parameter", "Operator", CLIP, fixes_available=["clip-rescan"])
    (known,) = script.analysed().findings
    monkeypatch.setattr(advice, "STALLS", ())
    (unknown,) = script.analysed().findings

    assert (known.rule, known.fix, known.user_site) == ("clip-rescan", "clip-rescan", MAIN)
    assert (unknown.rule, unknown.kind, unknown.culprit) == (None, "superlinear", CLIP[0])
    assert [kind for kind, _ in verdicts(nested("int", "int", CLIP))] == ["slow"]


def test_a_fix_is_not_offered_where_it_would_stand_down():
    (finding,) = nested("Parameter", "Operator", CLIP).analysed().findings

    assert finding.fix is None and "--fix" not in finding.advice


def growing(seed, cost, slowdown=lambda size: 1):
    script = Script(seed)
    for size in range(3000):
        script.slowdown = slowdown(size)
        script.op(seconds=3e-4)
        script.work(cost(size), BODY)
    return script


@pytest.mark.parametrize("seed", range(10))
def test_a_cost_that_follows_the_block_is_a_trend(seed):
    script = growing(seed, lambda size: size * 4e-7)

    assert verdicts(script) == [("superlinear", BODY)]
    assert script.analysed().series[0].growth == "grows"


@pytest.mark.parametrize("seed", range(5))
def test_ops_that_meet_cold_caches_do_not_hide_a_trend(seed):
    """A neighbour comes and goes. It empties the caches in a gap, so the next ops are slow."""
    script = Script(seed)
    for size in range(1000):
        for times in (5, 4, 1) if size // 170 % 2 else (1, 1, 1):
            script.op(seconds=3e-5 * times)
        script.work(size * 4e-6, BODY)

    assert verdicts(script) == [("superlinear", BODY)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("cost", "slowdown"),
    [
        (lambda size: 3e-4, lambda size: 1),
        (lambda size: 3e-4, lambda size: 1 + size / 300),  # the machine gets ever busier
        (lambda size: 1.5 if size == 2900 else 1e-4, lambda size: 1),
        (lambda size: 1e-3 if size > 1500 else 0, lambda size: 1),
        (lambda size: 1e-3 if size > 1500 else 2e-4, lambda size: 1),  # wider layers from there on
    ],
)
def test_a_linear_cost_is_not(seed, cost, slowdown):
    assert "superlinear" not in dict(verdicts(growing(seed, cost, slowdown)))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("is_reported", [True, False], ids=["by the kernel", "stolen"])
def test_a_job_that_loses_its_core_ever_more_often_shows_no_trend(seed, is_reported):
    """Most ops are too short to be struck, so the usual op stays as fast as it was."""
    script, chance, waited = Script(seed), random.Random(seed), 0
    for size in range(3000):
        inside, between = (4e-3 * (chance.random() < size / 4000 * part) for part in (0.3, 1))
        script.op(seconds=3e-4 + inside)
        script.work(1e-3 + between, BODY)
        waited += inside + between
        if is_reported and size % 50 == 0:
            script.process.waiting.append((script.now, waited))

    assert "superlinear" not in dict(verdicts(script))


def test_a_collection_inside_one_op_hides_no_trend():
    script = Script(0)
    for size in range(3000):
        script.op(seconds=0.3 if size == 2500 else 5e-5)
        script.work(size * 4e-7, BODY)

    assert ("superlinear", BODY) in verdicts(script)


def test_layers_that_grow_wider_with_depth_are_only_slow():
    script = growing(0, lambda size: size * 4e-7)
    script.process.ops = [op._replace(shapes=((-1, op.block_size),)) for op in script.process.ops]

    assert verdicts(script) == [("slow", BODY)]


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("for word in vocabulary:", "slow"),
        ("for index in range(SAMPLES):", "slow"),
        ("for kind in kinds_of_ops:", "superlinear"),
    ],
)
def test_a_length_that_equals_a_count_of_the_graph_proves_nothing_alone(source, kind):
    script = nested("Parameter", "int", length=4243, sources={INNER.file: {INNER.line: source}})

    assert [each for each, _ in verdicts(script)] == [kind]


def test_a_range_up_to_the_blocks_size_runs_over_the_graph():
    source = {OUTER.line: "for index in range(first, block.desc.op_size()):"}

    assert verdicts(nested("int", "Operator", sources={OUTER.file: source})) == [
        ("superlinear", OUTER)
    ]


@pytest.mark.parametrize(
    ("calls", "resized", "smallest", "seconds", "kinds"),
    [
        (568, 560, 1126, 3.0, ["superlinear"]),
        (568, 560, 1126, 0.05, []),  # too small to matter
        (568, 0, 1685, 3.0, []),  # a fixed number of calls
        (25, 24, 1660, 3.0, []),
    ],
)
@pytest.mark.parametrize("is_sampled", [True, False])
def test_rescans(calls, resized, smallest, seconds, kinds, is_sampled):
    script = Script()
    script.ops(1685)
    start = script.now
    script.work(seconds, BODY)
    script.process.rescans = [
        Rescan(0, "Block.ops", BODY, start, script.now, calls, resized, seconds, smallest, 1685)
    ]
    if not is_sampled:
        script.process.samples.clear()

    findings = [each for each in script.analysed().findings if each.kind != "slow"]
    assert [finding.kind for finding in findings] == kinds
    assert all("568 calls of Block.ops (line 12) × 1,126 to 1,685" in f.evidence for f in findings)


def test_equal_findings_of_ranks_are_merged():
    slow = nested("Parameter", "Operator", rank=1)
    slow.op(seconds=0.5)

    profile = analyse(
        [nested("Parameter", "Operator", rank=0).ended(), slow.ended(), Script().ended()]
    )

    assert [build.label for build in profile.builds] == ["rank 0", "rank 1"]
    assert profile.slowest.label == "rank 1"
    assert [set(finding.processes) for finding in profile.findings] == [{"rank 0", "rank 1"}]


def test_two_stalls_of_one_function_stay_apart_when_ranks_are_merged():
    def two_stalls(rank):
        script = Script(rank=rank)
        script.ops(10)
        for line in (3, 9):
            script.work(2, Frame("train.py", line, "<module>"))
        return script.ended()

    findings = analyse([two_stalls(0), two_stalls(1)]).findings

    assert sorted((f.culprit.line, len(f.processes)) for f in findings) == [(3, 2), (9, 2)]


def test_the_users_loop_around_a_query_of_paddles_is_the_culprit():
    walk = [paddle_frame("named_sublayers", line) for line in (50, 51)]
    script = nested("Parameter", "Operator", (OUTER, *walk))
    script.process.samples = [
        s._replace(stack=(MAIN, BODY, walk[1])) for s in script.process.samples
    ]

    assert verdicts(script) == [("superlinear", OUTER)]


@pytest.mark.parametrize(
    ("header", "kind"), [("range(len(ops)):", "superlinear"), ("range(4243):", "slow")]
)
def test_a_count_that_is_written_in_the_source_is_no_count_of_the_graph(header, kind):
    sources = {"train.py": {INNER.line: f"    for i in {header}"}}

    assert verdicts(nested("Parameter", "int", length=4243, sources=sources))[0][0] == kind


def test_a_busy_machine_is_noted():
    script = Script(waiting=[(1, 0), (5, 3)])
    script.ops(20000)

    assert "for 75% of the time, the job had no free core" in analyse([script.ended()]).notes[0]


@pytest.mark.parametrize(
    ("file", "culprit"),
    [("copy.py", OUTER), ("paddlenlp/model.py", None)],
    ids=["standard", "other"],
)
def test_the_standard_library_is_never_the_culprit(file, culprit):
    copying, script = Frame(file, 195, "copy_list", "library"), Script()
    for iteration in range(1, 1001):
        script.op()
        loops = loop(OUTER, 1000, iteration, "int"), loop(copying, iteration, 1, "dict")
        script.work(iteration * 4e-6, BODY, copying, loops=loops)
    script.work(0.5, MAIN._replace(function="unrelated"), copying)

    (finding,) = script.analysed().findings
    assert (finding.kind, finding.culprit) == ("superlinear", culprit or copying)
    assert finding.seconds == pytest.approx(2 if culprit else 2.5, rel=0.1)


def test_a_width_that_equals_the_final_count_of_ops_is_no_count_of_the_graph():
    script = Script()
    for iteration in range(1, 778):
        loops = loop(OUTER, 777, iteration, "int"), loop(INNER, 777, 1, "int")
        script.work(0.003, BODY, loops=loops)
        script.op()

    assert verdicts(script) == [("slow", BODY)]


def test_the_loop_that_builds_is_named_and_not_a_short_one_inside_it():
    script, rows = Script(), Frame("train.py", 9, "decay")
    for iteration in range(1, 778):
        script.op()

        def loops(chance, iteration=iteration):
            short = loop(OUTER, 16, chance.randint(1, 16), "int")
            return (
                loop(rows, 777, iteration, "int", 20),
                short,
                loop(INNER, iteration, 1, "Operator"),
            )

        script.work(iteration * 1e-5, BODY, loops=loops)

    assert "777 iterations that build ops (line 9)" in script.analysed().findings[0].evidence


@pytest.mark.parametrize("read_once_in", [3, 20])
def test_an_inner_loop_that_mostly_ends_as_it_is_read_is_still_proved(read_once_in):
    script = nested("Parameter", "Operator")
    torn = loop(INNER, None, None, None)
    for index, probe in enumerate(script.process.probes):
        if index % read_once_in:
            script.process.probes[index] = probe._replace(loops=(probe.loops[0], torn))

    assert verdicts(script) == [("superlinear", OUTER)]


@pytest.mark.parametrize(("walks", "kind"), [(1, "slow"), (40, "superlinear")])
def test_a_while_far_out_repeats_only_a_walk_that_starts_again(walks, kind):
    script = Script()
    script.ops(2003)
    serving = loop(OUTER, None, None, None, kind="while")
    for step in range(400):
        walk = loop(INNER, 2003, step * 5 * walks % 2000, "Operator")
        script.work(0.01, BODY, loops=(serving, walk))
        script.op()

    assert [found for found, _ in verdicts(script)] == [kind]


def test_one_scan_among_runs_too_short_to_read_is_not_accused():
    script = Script()
    script.ops(4243)
    for position in range(1, 4243, 200):
        scan = loop(OUTER, 393, 1, "Parameter"), loop(INNER, 4243, position, "Operator")
        script.work(0.01, BODY, loops=scan)
    for iteration in range(2, 394):
        short = loop(OUTER, 393, iteration, "Parameter"), loop(INNER, None, None, None)
        script.work(0.01, BODY, loops=short)

    assert [kind for kind, _ in verdicts(script)] == ["slow"]


def test_a_generator_and_the_loop_that_it_feeds_are_one_stall():
    script, each = Script(), Frame("train.py", 3, "each")
    script.ops(4243)
    for iteration in range(1, 394):
        outer = loop(OUTER, 393, iteration, "Parameter")
        script.work(0.005, BODY, loops=(outer, loop(INNER, 4243, 1, "Operator")))
        fed = loop(INNER, None, None, None), loop(each, 4243, 1, "Operator")
        script.work(0.005, INNER, each, loops=(outer, *fed))

    assert verdicts(script) == [("superlinear", OUTER)]


def test_a_growing_loop_is_proved_though_no_probe_saw_it_short():
    script = Script()
    for iteration in range(1, 1001):
        script.op()
        loops = loop(OUTER, 1000, iteration, "int"), loop(INNER, iteration, 1, "dict")
        script.work(iteration * 4e-6, BODY, loops=loops if iteration > 550 else ())

    (finding,) = script.analysed().findings
    assert (finding.kind, finding.culprit) == ("superlinear", OUTER)
