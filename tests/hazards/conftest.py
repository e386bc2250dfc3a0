"""A fresh pair of programs, with the hazard checks installed around real Paddle."""

import json
import warnings
import zlib  # noqa: F401  On 2.6 it segfaults if it is imported after Paddle.

import numpy as np
import pytest

from paddle_compile_hooks.record import hazards
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.import_callbacks import ImportWatcher
from support import is_release


def plain(hazard):
    """As the capture holds it."""
    return json.loads(json.dumps(hazard._asdict()))


class Job:
    """One vocabulary for Paddle 1.7, 2.6 and 3.3, and what the checks have emitted."""

    def __init__(self):
        import paddle

        self.paddle = paddle
        if is_release("1"):
            import paddle.fluid as fluid

            self.static, self.ops, self.core = fluid, fluid.layers, fluid.core
        else:
            paddle.enable_static()
            self.static, self.ops, self.core = paddle.static, paddle, paddle.base.core
        self.cpu = self.core.CPUPlace()
        self.executor = self.static.Executor(self.cpu)
        self.emitted = []
        self.hooks = self.watch = None

    def install(self, gpu_arch=None):
        self.uninstall()
        self.hooks = Hooks(ImportWatcher(), pytest.fail)
        self.watch = hazards.Watch(self.hooks, lambda h: self.emitted.append(plain(h)), gpu_arch)

    def uninstall(self):
        if self.watch is not None:
            self.watch.flush()
            self.hooks.close()

    @property
    def hazards(self):
        return list({record["key"]: record for record in self.emitted}.values())

    def only(self, rule):
        assert [hazard["rule"] for hazard in self.hazards] == [rule]
        return self.hazards[0]

    @property
    def program(self):
        return self.static.default_main_program()

    def data(self, name, shape, dtype="float32", **options):
        return self.static.data(name, shape, dtype, **options)

    def dense(self, x):
        return self.ops.fc(x, 2) if is_release("1") else self.paddle.nn.Linear(x.shape[-1], 2)(x)

    def embedding(self, ids, height=10, width=4, **options):
        if is_release("1"):
            return self.static.embedding(ids, [height, width], **options)
        return self.paddle.nn.Embedding(height, width, **options)(ids)

    def sgd(self):
        return (self.static if is_release("1") else self.paddle).optimizer.SGD(0.01)

    def tensor(self, array, lengths=None):
        tensor = self.core.DenseTensor() if is_release("3") else self.core.LoDTensor()
        tensor.set(np.asarray(array), self.cpu)
        if lengths:
            tensor.set_recursive_sequence_lengths([lengths])
        return tensor

    def start(self):
        self.executor.run(self.static.default_startup_program())

    def step(self, feed, fetch, program=None, **options):
        """Returns Paddle's error, if any: the releases differ in what they let through."""
        try:
            self.executor.run(program, feed=feed, fetch_list=[fetch], **options)
        except Exception as error:
            return error
        return None


@pytest.fixture
def job():
    job = Job()
    faults.reset()
    own_faults = []
    faults.listeners.append(own_faults.append)
    static = job.static
    programs = static.program_guard(static.Program(), static.Program())
    with programs, static.scope_guard(job.core.Scope()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        job.install()
        yield job
        job.uninstall()
    faults.reset()
    assert own_faults == []


@pytest.fixture
def source_at():
    """The text of the line that a record's site names."""

    def read(site):
        with open(site[0], encoding="utf-8") as file:
            return file.readlines()[site[1] - 1].strip()

    return read
