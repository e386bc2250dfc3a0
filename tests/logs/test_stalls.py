import pytest

from profiler.explain import explain

CLIPPING = ["sqrt", "elementwise_max", "elementwise_div", *["elementwise_mul"] * 12]


def built(ops, at="0707 10:00:00", thread=5):
    line = f"I{at}.000000 {thread} op_desc.cc:679] CompileTime infer shape on"
    return "".join(f"{line} {op}\n" for op in ops)


@pytest.mark.parametrize("sample", ["1.7-clip", "2.6-clip", "3.3-clip"])
def test_a_healthy_build_has_ops_and_no_finding(samples, sample):
    log = samples[sample]
    findings, timeline, *_ = explain([log])
    assert findings == []
    assert timeline.ops == log.count("infer shape on") + log.count("Start build") > 10


def test_an_excerpt_gives_the_parameter_count(samples, findings_in):
    log = samples["made-clip-excerpt"]
    for excerpt in (log, log.splitlines()[-1]):
        [finding] = findings_in(excerpt)
        assert (finding.rule, finding.fix, finding.seconds) == ("clip-rescan", "clip-rescan", None)
        assert "about 200 parameters" in finding.title
        assert "--fix" in finding.advice


@pytest.mark.parametrize(("sample", "rules"), [("1.7-clip", ["clip-rescan"]), ("2.6-clip", [])])
def test_a_log_that_stops_in_clipping_accuses_only_1x(samples, findings_in, sample, rules):
    log = samples[sample]
    cut = log[: log.index("\n", log.rindex("@GRAD, elementwise_div_0"))]
    assert [finding.rule for finding in findings_in(cut)] == rules


@pytest.mark.parametrize(
    ("before", "after", "seconds"),
    [
        ("0707 10:00:00", "0707 10:08:03", 483),
        ("0707 23:59:50", "0708 00:00:20", 30),
        ("1231 23:59:50", "0101 00:00:20", 30),
        ("0228 23:59:50", "0301 00:00:20", 30),
        ("0228 23:59:50", "0229 00:00:20", 30),
        ("0229 23:59:50", "0301 00:00:20", 30),
    ],
)
def test_a_pause_after_clipping_is_timed(findings_in, before, after, seconds):
    [finding] = findings_in(built(CLIPPING, before) + built(["adam"], after))
    assert (finding.rule, finding.seconds) == ("clip-rescan", seconds)
    assert "each of 12 parameters" in finding.title


@pytest.mark.parametrize("rest", ["", built(["adam"], "0707 10:08:03")], ids=["stops", "pauses"])
def test_a_log_that_fits_a_known_stall_proves_no_growth(findings_in, rest):
    [finding] = findings_in(built(CLIPPING) + rest)
    assert finding.kind == "slow"
    assert "likely" in finding.title
    assert "To confirm it, run the job as `paddle-compile-prof" in finding.advice


def test_a_pause_among_clippings_ops_is_not_the_rescan(findings_in):
    assert findings_in(built(CLIPPING) + built(["elementwise_mul", "adam"], "0707 10:00:02")) == []


def test_ops_that_a_paste_left_out_are_counted(samples, findings_in):
    log = samples["1.7-clip"]
    start = log[: log.index("\n", log.index("to [elementwise_mul_0"))]
    line = "{} op_desc.cc:695]  From [w@GRAD, elementwise_div_0, ] to [elementwise_mul_59, ]"
    [finding] = findings_in(f"{start}\n...\n" + line.format(" ".join(log.split()[:3])))
    assert "each of 60 parameters" in finding.title


def test_another_thread_does_not_hide_the_pause(findings_in):
    other = built(["relu"], "0707 10:00:05", thread=6)
    [finding] = findings_in(built(CLIPPING) + other + built(["adam"], "0707 10:00:09"))
    assert finding.seconds == 9


def test_a_pause_elsewhere_names_no_cause(findings_in):
    [finding] = findings_in(built(["elementwise_mul"] * 3) + built(["relu"], "0707 10:01:00"))
    assert (finding.kind, finding.rule, finding.seconds) == ("slow", None, 60)


@pytest.mark.parametrize(
    "rest",
    [
        built(["fetch"], "0707 11:00:00") + built(["relu"], "0707 12:00:00"),
        "I0707 11:00:00.000000 5 executor.cc:9] Running\n" + built(["relu"], "0707 12:00:00"),
        built(["relu"], "0706 12:00:00"),
    ],
    ids=["fetch", "executor", "an older log"],
)
def test_time_outside_the_build_is_not_blamed_on_an_op(findings_in, rest):
    assert {finding.rule for finding in findings_in(built(["mul"]) + rest)} <= {"gap"}


def test_clipping_that_raised_did_not_stall(findings_in):
    error = "InvalidArgumentError: bad shape\n[operator < elementwise_mul > error]"
    assert [finding.rule for finding in findings_in(built(CLIPPING) + error)] == ["op-failed"]
