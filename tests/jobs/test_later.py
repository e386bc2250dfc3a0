"""What a real job does after its first result."""

import pytest

TRAINING = """
    import zlib, time, paddle
    net = paddle.jit.to_static(paddle.nn.Linear(4, 4), full_graph=True)
    optimizer = paddle.optimizer.SGD(0.1, net.parameters())
    for step in range(20):
        net(paddle.ones([2 + bool(step), 4])).sum().backward()
        optimizer.step()
        if step == 10:
            time.sleep(1.2)
    paddle.jit.save(net, "net", [paddle.static.InputSpec([None, 4])])
"""


@pytest.mark.paddle("2.6", "3.3")
def test_a_retrace_a_pause_and_an_export_each_have_a_row(jobs):
    assert jobs.profile(jobs.script(TRAINING, prelude=False)).returncode == 0

    report = jobs.report()
    rows = {row["what"]: row["seconds"] for row in report["later"]}
    assert {"tracing Linear.forward again", "jit.save"} <= set(rows)
    assert max(rows.values()) > 1.1
    assert report["steps"]["count"] == 20
