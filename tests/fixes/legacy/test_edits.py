"""Edits made behind Python's back are noticed by the fixes that remember a block."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fixes.legacy.twins import describe, same_with_fixes, seeded
from fixes.legacy.vocabulary import FLUID, base, features, loss_of, ops

pytestmark = pytest.mark.paddle("1.7", "2")


def insert(block, name):
    result = block.create_var(name=name, dtype="float32")
    block._insert_op(1, type="scale", inputs={"X": "features"}, outputs={"Out": result})


def append_in_cpp(block, name):
    block.desc.append_op().copy_from(block.ops[0].desc)


def replace_op_in_cpp(block, name):
    """The new op is made first, so that it cannot take the old one's address."""
    append_in_cpp(block, name)
    block.desc._remove_op(1, 2)
    block._sync_with_cpp()


def replace_variable_in_cpp(block, name):
    block.create_var(name=f"{name}.old")
    block._sync_with_cpp()
    block.desc.var(name.encode())
    block.desc._remove_var(f"{name}.old".encode())


def rename_in_cpp(block, name):
    block.create_var(name=f"{name}.old")
    block._sync_with_cpp()
    block.desc._rename_var(f"{name}.old".encode(), name.encode())


def set_name(block, name):
    variable = block.create_var(name=f"{name}.old")
    block._sync_with_cpp()
    variable.name = name


def remove_variable(block, name):
    block.create_var(name=name)
    block._remove_var(name)


def remove_without_sync(block, name):
    block.desc.var(name.encode())
    block._remove_op(1, **({} if FLUID else {"sync": False}))


EDITS = {
    "append": lambda block, name: ops.tanh(block.var("features")),
    "append in C++": append_in_cpp,
    "drop a variable in Python": lambda block, name: block.vars.pop("spare", None),
    "insert": insert,
    "make a variable in C++": lambda block, name: block.desc.var(name.encode()),
    "remove": lambda block, name: block._remove_op(1),
    "remove a variable": remove_variable,
    "remove without a sync": remove_without_sync,
    "rename in C++": rename_in_cpp,
    "replace a variable in C++": replace_variable_in_cpp,
    "replace an op in C++": replace_op_in_cpp,
    "set a name": set_name,
    "swap in Python": lambda block, name: block.ops.insert(1, block.ops.pop(2)),
    "sync": lambda block, name: block._sync_with_cpp(),
    "sync another block": lambda *_: base.default_startup_program()._sync_with_cpp(),
}


def edited(edits):
    block = loss_of(["dense"] * 3, features()).block
    block.create_var(name="spare")
    seen = []
    for index, edit in enumerate(["insert", *edits, "insert"]):
        EDITS[edit](block, f"new_{index}")
        seen.append((list(block.vars), len(block.ops)))
    return seen


@pytest.mark.parametrize("edit", EDITS)
def test_one_edit_between_insertions(edit):
    error, _ = same_with_fixes(lambda: edited([edit]))
    assert error is (AssertionError if edit == "swap in Python" else None)


@settings(seeded, max_examples=50)
@given(st.lists(st.sampled_from(sorted(set(EDITS) - {"swap in Python"})), max_size=6))
def test_any_edits(edits):
    same_with_fixes(lambda: edited(edits))


def test_the_remains_of_a_failed_insertion_are_found():
    def build():
        block = loss_of(["dense"], features()).block
        insert(block, "first")
        with pytest.raises(AssertionError, match="Input X not found"):
            block._insert_op(len(block.ops), type="scale", inputs={})
        before = len(block.ops)
        block._sync_with_cpp()
        return len(block.ops) - before

    assert same_with_fixes(build) == (None, 1)


def parameter(name, size=2):
    return ops.create_parameter([size], "float32", attr=base.ParamAttr(name))


def copy_an_op_that_writes(desc, name):
    other = base.core.OpDesc()
    other.copy_from(desc)
    other.set_output("Out", [name])
    desc.copy_from(other)


@pytest.mark.parametrize(
    "redirect",
    [
        lambda block, desc: desc.set_output("Out", ["later"]),
        lambda block, desc: desc._rename_output("first", "later"),
        lambda block, desc: block.desc._rename_var(b"first", b"later"),
        lambda block, desc: copy_an_op_that_writes(desc, "later"),
    ],
)
def test_an_initializer_that_is_redirected_to_a_later_parameter(redirect):
    def build():
        startup = base.default_startup_program().global_block()
        parameter("first")
        desc = startup.ops[0].desc
        parameter("second")
        redirect(startup, desc)
        parameter("later")
        return len(startup.ops)

    assert same_with_fixes(build) == (None, 2)


def test_a_parameter_whose_initializer_was_removed_gets_another():
    def build():
        startup = base.default_startup_program().global_block()
        for name in "abc":
            parameter(name)
        startup._remove_op(1)
        parameter("b")
        return len(startup.ops)

    assert same_with_fixes(build) == (None, 3)


def test_a_parameter_with_two_initializers_is_refused():
    def build():
        startup = base.default_startup_program().global_block()
        parameter("twice")
        variable = startup.var("twice")
        startup.append_op(type="scale", inputs={"X": variable}, outputs={"Out": variable})
        parameter("twice")

    assert same_with_fixes(build)[0] is RuntimeError


def test_a_parameter_that_is_refused_leaves_the_startup_program_whole():
    def build():
        parameter("a")
        parameter("b")
        before = describe(base.default_startup_program())
        with pytest.raises(ValueError, match="has been created before"):
            parameter("a", size=3)
        return describe(base.default_startup_program()) == before

    assert same_with_fixes(build) == (None, True)
