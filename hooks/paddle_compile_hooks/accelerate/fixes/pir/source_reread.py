"""As `legacy.stack_reread`, for the stacks that PIR reads from C++."""

from paddle_compile_hooks.runtime.op_stacks import stop_checking_files as apply

__all__ = ["apply"]

RELIES_ON = ()
