"""Functions that share a name, from the sidecar's writing to the capture's reading."""

import textwrap

import pytest

from paddle_compile_hooks.shared.origins import Origins
from profiler.capture.symbols import SymbolTable, pushed, recorded_namesakes
from profiler.sidecar.writer import Writer

SOURCE = """\
    class First:
        def apply(self):
            def apply():
                return 4
            return [5 for _ in ()]

    class Second:
        @property
        def apply(self):
            return 10

        @apply.setter
        def apply(self, value):
            return 14

    def alone():
        return 17
"""


@pytest.fixture
def symbols(tmp_path):
    def after_seeing(*lines, source=SOURCE):
        (tmp_path / "passes.py").write_text(textwrap.dedent(source))
        writer = Writer(tmp_path, Origins(str(tmp_path)))
        for line in lines:
            writer.add_source("passes.py", line)
        writer.flush()
        return SymbolTable(recorded_namesakes(tmp_path))

    return after_seeing


@pytest.mark.parametrize(
    ("line", "function", "qualified"),
    [
        (4, "apply", "First.apply.apply"),
        (5, "apply", "First.apply"),
        (10, "Second.apply", "Second.apply"),
        (14, "apply", "Second.apply (2)"),
        (17, "alone", ""),
    ],
)
def test_each_has_a_name_of_its_own(symbols, line, function, qualified):
    assert symbols(line).located("passes.py", line, function).qualified_name == qualified


def test_a_comprehension_takes_the_name_of_its_function(symbols):
    table = symbols(5)
    method = table.located("passes.py", 5, "apply")
    assert pushed((method,), table.located("passes.py", 5, "<listcomp>")) == (method,)


def test_only_functions_that_ran_are_recorded(symbols, tmp_path):
    symbols(10, 10)
    assert [each.qualified_name for each in recorded_namesakes(tmp_path)] == ["Second.apply"]


def test_a_file_that_does_not_compile_has_none(symbols):
    table = symbols(5, source=SOURCE + "    def (")
    assert table.located("passes.py", 5, "apply").qualified_name == ""
