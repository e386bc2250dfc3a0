"""Reads each source file on an op's call stack once."""

from paddle_compile_hooks.runtime.op_stacks import stop_checking_files as apply

__all__ = ["apply"]

RELIES_ON = ("paddle.base.framework:Operator.__init__",)
