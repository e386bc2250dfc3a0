"""A method that is converted once behaves as if it had been converted for each object."""

import functools
import gc
import sys
import weakref
from unittest import mock

import paddle
import pytest

from fixes.tracing.traces import (
    bare_and_fixed,
    counting,
    describe,
    dy2static,
    fresh_start,
    needs,
    same_with_fixes,
    whole_graph,
    without_temporary_files,
)
from support import is_release

pytestmark = [pytest.mark.paddle("2", "3"), needs("method-reconversion")]

SCALE = 1.0
CALLS = 0


def scaled(self, x, seen=[]):  # noqa: B006  (Each conversion has its own default.)
    global CALLS
    CALLS += 1
    seen.append(x)
    # Converted code has a copy of the globals. This changes those that the next copy is made of.
    self.module.SCALE += 1
    if x.mean() > 0:
        x = x * SCALE
    return x + CALLS + len(seen)


def fails_in_the_last(self, x):
    return x.reshape([7]) if self.is_last else x + 1


def adds_one(self, x):
    return x + 1


def doubles(self, x):
    return x * 2


def with_keyword(self, x, *, step=3):
    return x + step


def doubling(method):
    @functools.wraps(method)
    def doubled(self, x):
        return method(self, x) * 2

    return doubled


@doubling
def decorated(self, x):
    return x + 1


def calls_its_method(self, x):
    return self.method(x)


def network(forward, depth=3):
    """Paddle 3.0 converts a sublayer's `forward` only once, so that calls another method."""
    members = {"forward": calls_its_method, "method": forward, "module": sys.modules[__name__]}
    if not is_release("3.0"):
        members["forward"] = forward
    cell = type("Cell", (paddle.nn.Layer,), members)
    cells = [cell() for _ in range(depth)]
    for each in cells:
        each.is_last = each is cells[-1]
    return paddle.nn.Sequential(*cells)


def outcome(layers):
    """The result and the program, or the error."""
    model = whole_graph(layers)
    try:
        with mock.patch.dict(globals(), SCALE=1.0):
            return model(paddle.ones([2])).tolist(), describe(model.forward.main_program)
    except (ValueError, TypeError, NameError) as error:
        return type(error), without_temporary_files(error)


def test_each_object_keeps_its_own_globals_and_defaults():
    assert same_with_fixes(lambda: outcome(network(scaled)))[0] == [26, 26]


def test_an_error_names_the_same_line():
    assert "x.reshape([7])" in same_with_fixes(lambda: outcome(network(fails_in_the_last)))[1]


def test_a_decorator_applies_once():
    assert same_with_fixes(lambda: outcome(network(decorated)))[0] == [22, 22]


def test_keyword_defaults_are_kept_only_where_paddle_keeps_them():
    def defaults():
        convert = dy2static("program_translator").convert_to_static
        return [convert(cell.forward).__kwdefaults__ for cell in network(with_keyword, 2)]

    kept = None if is_release("3.0", "3.1") else {"step": 3}
    assert same_with_fixes(defaults) == [kept, kept]


@pytest.mark.paddle("3")
def test_each_object_keeps_its_own_copy_of_a_closure():
    def run():
        step = 1

        def raise_step():
            nonlocal step
            step *= 10

        def forward(self, x):
            nonlocal step
            step += 1
            raise_step()
            return x + step

        return outcome(network(forward))

    assert same_with_fixes(run)[0] == [115, 115]


def test_a_subclass_reaches_its_parent():
    assert same_with_fixes(lambda: outcome(paddle.nn.Sequential(Child(), Child())))[0] == [10, 10]


class Parent(paddle.nn.Layer):
    def forward(self, x):
        return x + 1


class Child(Parent):
    def forward(self, x):
        return super(Child, self).forward(x) * 2  # noqa: UP008  (Paddle 2 needs the arguments.)


def test_a_method_whose_code_was_swapped_is_converted_anew():
    def run():
        before = outcome(network(adds_one))[0]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(adds_one, "__code__", doubles.__code__)
            patch.setattr(adds_one, "__name__", "doubles")
            return before, outcome(network(adds_one))[0]

    assert same_with_fixes(run) == ([4, 4], [8, 8])


def test_no_object_is_kept_alive():
    with fresh_start():
        cells = network(adds_one)
        for cell in cells:
            dy2static("program_translator").convert_to_static(cell.forward)
        references = [weakref.ref(cell) for cell in cells]
        del cells, cell
        gc.collect()
        assert [reference() for reference in references] == [None] * 3


def test_a_method_is_converted_once_and_nothing_of_a_fix_is():
    def conversions():
        with counting(dy2static("program_translator").FunctionCache, "_convert") as convert:
            outcome(network(scaled, depth=5))
        return [call[0][1].__name__ for call in convert.call_args_list]

    bare, fixed = bare_and_fixed(conversions)
    assert (bare.count("scaled"), fixed.count("scaled")) == (5, 1)
    assert set(fixed) == set(bare)
