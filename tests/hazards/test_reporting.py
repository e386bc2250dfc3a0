from paddle_compile_hooks.record.hazards.reporting import MOST_HAZARDS_OF_A_RULE, Alert, Reporter


def alert(rule="rule", subject="x"):
    return Alert(rule, subject, "The feed \x1b[2J is bad", "Evidence.", "Advice.", None)


def test_a_hazard_on_every_step_is_written_only_now_and_then():
    emitted = []
    reporter = Reporter(emitted.append)
    for _ in range(100):
        reporter.report(alert())
    reporter.flush()
    assert [record.count for record in emitted] == [1, 2, 4, 8, 16, 32, 64, 100]


def test_endless_subjects_do_not_crowd_out_another_rule():
    emitted = []
    reporter = Reporter(emitted.append)
    for subject in range(100):
        reporter.report(alert("noisy", str(subject)))
    reporter.report(alert("quiet"))
    assert [record.rule for record in emitted] == ["noisy"] * MOST_HAZARDS_OF_A_RULE + ["quiet"]


def test_control_codes_do_not_reach_the_terminal(capfd):
    Reporter([].append).report(alert())
    assert "The feed \\x1b[2J is bad" in capfd.readouterr().err
