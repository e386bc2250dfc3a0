"""The `compile_check` fixture.

pytest loads this wherever the package is installed, so it imports nothing more until it is used.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from paddle_compile_hooks.bootstrap.compile_check import CompileCheck


@pytest.fixture
def compile_check(tmp_path_factory: pytest.TempPathFactory) -> CompileCheck:
    """Asserts that a Paddle build stays linear (`assert_linear`) or short (`assert_within`)."""
    from paddle_compile_hooks.bootstrap.compile_check import CompileCheck

    return CompileCheck(lambda: tmp_path_factory.mktemp("compile-prof"))
