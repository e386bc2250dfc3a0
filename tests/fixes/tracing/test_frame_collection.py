"""SOT frees what a translation held without a full collection, and old garbage still goes."""

import contextlib
import gc
import weakref
from unittest import mock

import paddle
import pytest
from paddle.jit.sot.opcode_translator.executor import executor_cache
from paddle.jit.sot.utils.envs import min_graph_size_guard

from fixes.tracing.traces import bare_and_fixed, fresh_start, needs, same_with_fixes
from paddle_compile_hooks.accelerate.fixes import sot

pytestmark = [pytest.mark.paddle("2.6", "3"), needs("frame-collection")]


class Cycle:
    def __init__(self):
        self.itself = self


def breaks_once(x):
    x = x * 2
    if x.sum() > 0:
        x = x + 1
    return x


def translate(x=None):
    """Returns the number of frames."""
    cache = executor_cache.OpcodeExecutorCache()
    cache.clear()
    with min_graph_size_guard(0):
        paddle.jit.to_static(breaks_once, full_graph=False)(paddle.ones([2]) if x is None else x)
    return cache.translate_count


@contextlib.contextmanager
def thresholds(*values):
    before = gc.get_threshold()
    gc.set_threshold(*values)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def only_when_asked():
    return thresholds(0)


def full_collections_for_each_frame():
    with only_when_asked():
        before = gc.get_stats()[2]["collections"]
        frames = translate()
        return (gc.get_stats()[2]["collections"] - before) / frames


def test_full_collections_stop_until_the_fix_is_undone():
    assert bare_and_fixed(full_collections_for_each_frame) == [1, 0]
    with fresh_start(()):
        assert full_collections_for_each_frame() == 1


@pytest.mark.parametrize("collector", [(0,), (50, 1, 10**6)], ids=["off", "eager"])
def test_no_tensor_is_left_in_a_cycle(collector):
    """An eager collector would age the cycles of a translation while it runs."""

    def tensors_left():
        gc.collect()
        with thresholds(*collector):
            translate()
            gc.set_debug(gc.DEBUG_SAVEALL)
            gc.collect()
            gc.set_debug(0)
        held = gc.get_referents(*gc.garbage)
        gc.garbage.clear()
        return len({id(each) for each in held if type(each) is paddle.Tensor})

    bare, fixed = bare_and_fixed(tensors_left)
    assert fixed <= bare


def test_young_garbage_goes_at_once():
    def survivor():
        with only_when_asked():
            young = weakref.ref(Cycle())
            translate()
            return young()

    assert same_with_fixes(survivor) is None


def test_old_garbage_goes_even_with_the_collector_off():
    with fresh_start(), only_when_asked():
        cycle = Cycle()
        old = weakref.ref(cycle)
        gc.collect()
        del cycle
        frames = translate()
        assert old() is not None
        with mock.patch.object(sot, "FRAMES_PER_FULL_COLLECTION", frames + 1):
            translate()
        assert old() is None


def test_the_thresholds_come_back_also_after_an_error():
    with fresh_start(), thresholds(701, 11, 12):
        translate()
        assert gc.get_threshold() == (701, 11, 12)
        with pytest.raises(AttributeError):
            executor_cache.start_translate("no frame")
        assert gc.get_threshold() == (701, 11, 12)
