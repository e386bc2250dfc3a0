"""What is known of one failure."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from paddle_compile_hooks.shared import origins
from profiler.capture.model import Frame
from profiler.failures import frames

_OP_IN_FUNCTION = re.compile(r"eager_api_(\w+)|::([A-Z]\w*?)(?:CUDA|CPU|GPU|Op)*Kernel\b")
_OP_IN_FILE = re.compile(r"(\w+)_(?:op|kernel)(?:_impl)?\.(?:h|cc|cu)")
_NOT_AN_OP = ("OperatorWith", "Choose", "Phi")


@dataclass
class Failure:
    rank: str = ""
    message: str = ""
    hint: str = ""
    exception: str | None = None  # the Python type
    is_warning: bool = False
    is_chained: bool = False  # it was raised while the one before was handled
    is_converted: bool = False  # `to_static` rewrote its traceback
    last_source: str = ""  # what follows the last Python frame: its line of code
    from_paddle: bool = False  # otherwise the message may be any exception's, or prose
    location: tuple[str, int] | None = None  # the C++ line that raised
    named_op: str | None = None
    called_op: str | None = None  # the op that the last Python line called
    signal: str | None = None
    predictor_pass: str | None = None  # that was running when the signal came
    sent_by_itself: bool = False
    in_debugger: bool = False
    huge_numbers: list[int] = field(default_factory=list)  # that the debugger printed
    capability: str | None = None
    # The stacks are innermost first.
    built_by: list[Frame] = field(default_factory=list)
    run_by: list[Frame] = field(default_factory=list)
    native: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return f"{self.message} {self.hint}"

    @property
    def error(self) -> str:
        """The error, as Python prints it."""
        return ": ".join(filter(None, (self.exception, self.message)))

    @property
    def wording(self) -> str:
        """The message, the hint and the signal as one text, for patterns to search."""
        return " ".join(filter(None, (self.message or self.exception, self.hint, self.signal)))

    @property
    def trail(self) -> str:
        """Where it happened, a line for each clue, for patterns to search."""
        lines = [f"{frame.file} {frame.function}" for frame in self.run_by]
        lines += [f"in C++ {function}" for function in self.native]
        lines += [f"in the pass {self.predictor_pass}"] if self.predictor_pass else []
        lines.append(self.last_source)
        if self.is_converted:
            lines.append("In transformed code")
        if self.location:
            lines.append(f"raised at {self.location[0]}")
        elif self.exception and not (self.from_paddle or self.named_op):
            lines.append("raised in Python")
        return "\n".join(lines)

    @property
    def functions(self) -> list[str]:
        return frames.most_telling(self.native)

    @property
    def op(self) -> str | None:
        """The op that the log names, or else the one whose kernel was running."""
        if self.named_op or self.called_op:
            return self.named_op or self.called_op
        for function in self.native:
            found = _OP_IN_FUNCTION.search(function)
            if found and found[2] not in _NOT_AN_OP:
                return found[1] or snake_case(found[2])
        source = _OP_IN_FILE.search(self.location[0]) if self.location else None
        return source[1] if source else None

    @property
    def place(self) -> str | None:
        return self.predictor_pass or self.op or next(iter(self.functions), None)

    @property
    def stack(self) -> list[Frame]:
        """The stack with the line to change: the one that built the op, if that is known."""
        return self.built_by if user_frames(self.built_by) else self.run_by

    def forget_traceback(self) -> None:
        self.run_by.clear()
        self.last_source = ""


def user_frames(stack: list[Frame]) -> list[Frame]:
    return [frame for frame in stack if frame.origin == origins.USER]


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", name).lower()
