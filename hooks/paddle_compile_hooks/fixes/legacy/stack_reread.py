"""Each source file on an op's call stack is read once, and not checked again for each op."""

from paddle_compile_hooks.op_stacks import stop_checking_files as apply

__all__ = ["apply"]

RELIES_ON = ("paddle.base.framework:Operator.__init__",)
