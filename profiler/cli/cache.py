"""`cache DIR`."""

from __future__ import annotations

import argparse
import contextlib
import time

from paddle_compile_hooks.accelerate.cache.store import Damaged, File, Store, Untrusted
from paddle_compile_hooks.runtime import faults
from profiler.errors import ProfilerError
from profiler.reports.escaping import one_line

SUMMARY = "Lists the optimised predictors in a cache's folder, or removes them."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", metavar="DIR")
    parser.add_argument(
        "--clear", action="store_true", help="remove the entries, and no other file"
    )


def run(args: argparse.Namespace) -> int:
    try:
        with contextlib.closing(Store(args.directory)) as store:
            if args.clear:
                _clear(store)
            else:
                _list(store)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ProfilerError(f"cannot use the cache {args.directory}: {error.strerror}") from error
    return 0


def _clear(store: Store) -> None:
    files = store.files()
    for file in files:
        store.remove(file.name)
    print(f"Removed {_total(files)}.")


def _list(store: Store) -> None:
    files = [file for file in store.files() if not file.is_draft]
    for file in reversed(files):
        name, *facts = _described(store, file)
        used = time.strftime("last used %Y-%m-%d %H:%M", time.localtime(file.last_used))
        print(one_line(name))
        print(one_line(f"    {'; '.join([_megabytes(file.size), used, *facts])}"))
    print(f"{_total(files)}.")
    try:
        store.check_trust()
    except Untrusted as reason:
        faults.say(f"your jobs will not use this cache: {one_line(str(reason))}")


def _described(store: Store, file: File) -> list[str]:
    try:
        with store.open(file.name) as entry:
            header = entry.header
    except Damaged:
        return [file.name, "damaged, or of another release"]
    except OSError as error:
        return [file.name, f"cannot be read: {error.strerror}"]
    return [header["model"], f"Paddle {header['paddle']}", f"stored because {header['cause']}"]


def _total(files: list[File]) -> str:
    count = "1 entry" if len(files) == 1 else f"{len(files)} entries"
    return f"{count}, {_megabytes(sum(file.size for file in files))}"


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
