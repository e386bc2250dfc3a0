import io

from captures import Script
from profiler.analysis import analyse
from profiler.capture.model import Frame
from profiler.reports import terminal


def screen(script, encoding="utf-8"):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    terminal.print_profile(analyse([script.ended()]), terminal.make_console(stream))
    stream.seek(0)
    return stream.read()


def test_a_healthy_build_gets_a_short_screen():
    script = Script()
    script.ops(100)

    lines = screen(script).splitlines()
    assert "Nothing to fix: 100 ops compiled in 20.0 ms." in lines
    assert len(lines) < 8 and all(line == line.rstrip() for line in lines)


def test_the_users_text_stays_text():
    script = Script(sources={"模型.py": {3: "x[red] = '\x1b[2J' # :smile: [/bold]"}})
    script.ops(3)
    script.work(5, Frame("模型.py", 3, "load"))

    assert "x[red] = '\\x1b[2J' # :smile: [/bold]" in screen(script)
    assert "??.py:3 in load" in screen(script, "ascii")
