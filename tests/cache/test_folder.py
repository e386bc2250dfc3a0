"""Nothing about the cache's folder can harm a job, and the cache harms no file of another's."""

import contextlib
import fcntl
import json
import os
import resource
import shutil
import signal
import stat
import sys
import tempfile
import time
from pathlib import Path

import pytest

from cache import zoo
from cache.test_equality import LAUNCH
from cache.trial import FIRST, bare, cached, said
from cpp import served
from paddle_compile_hooks.accelerate.cache import store

pytestmark = pytest.mark.paddle("2.6", "3")

NOBODY = 65534
IS_ROOT = os.geteuid() == 0


def flip(at):
    def damage(content):
        content[at] ^= 1
        return content

    return damage


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[:-1],
    "in the header": flip(100),
    "in the program": lambda content: flip(content.index(b"}\n") + 50)(content),
    "in the last weight": flip(-1),
    "of a later format": lambda content: content.replace(b"predictor 2", b"predictor 3", 1),
}


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_entry_is_replaced(cache, model, how):
    expected, _ = cache.start(model)
    (entry,) = cache.entries()
    entry.write_bytes(DAMAGE[how](bytearray(entry.read_bytes())))

    assert cache.start(model) == (expected, "miss: the entry was damaged")
    assert cache.start(model) == (expected, "hit")


def test_an_entry_under_the_name_of_another_is_not_served(cache, model, tmp_path):
    expected, _ = cache.start(model)
    (entry,) = cache.entries()
    cache.start(zoo.export("convnet", tmp_path / "other", seed=2))
    (other,) = set(cache.entries()) - {entry}
    other.rename(entry)

    assert cache.start(model) == (expected, "miss: the entry was damaged")


def test_four_launches_at_once_leave_one_entry(jobs, model):
    launch = LAUNCH, "cache", "default", model + served.PROGRAM_SUFFIX
    runs = [jobs.finish(each) for each in [jobs.start(sys.executable, *launch) for _ in range(4)]]
    runs += [jobs.python(*launch), jobs.python(LAUNCH, "-", *launch[2:])]

    answers, outcomes = zip(*(json.loads(run.stdout.splitlines()[-1])[0] for run in runs))
    assert len(set(answers)) == 1 and outcomes[4] == "hit"
    assert not any("paddle-compile-prof" in run.stderr for run in runs)
    assert len(list((jobs.folder / "cache").iterdir())) == 1


def nearly_an_entry(model, tmp_path):
    """A limit on a file's size that the last weights of the model's entry exceed."""
    with cached(tmp_path / "measured") as cache:
        cache.start(model)
    return cache.entries()[0].stat().st_size - 200


def test_a_kill_in_mid_write_leaves_no_entry_and_its_draft_is_swept(jobs, tmp_path):
    model = zoo.export("tails", tmp_path / "model")
    script = f"""
        import resource, signal, zlib
        from cache.trial import cached
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with cached("cache") as cache:
            resource.setrlimit(resource.RLIMIT_FSIZE, ({nearly_an_entry(model, tmp_path)}, -1))
            cache.start({model!r})
    """
    assert jobs.python(jobs.script(script, prelude=False)).returncode == -signal.SIGXFSZ

    with cached(jobs.folder / "cache") as cache:
        (draft,) = cache.entries()
        with open(draft) as still_being_written:
            fcntl.flock(still_being_written, fcntl.LOCK_EX)
            cache.start(zoo.export("convnet", tmp_path / "other"))
            assert "a draft that a launch is writing" in jobs.tool("cache", "cache").stdout
            assert jobs.tool("cache", "cache", "--clear").stdout.startswith("Removed 1 entry, ")
            assert draft.exists()
        assert cache.start(model)[0] == bare(model)
    assert not draft.exists() and len(cache.entries()) == 1


def test_the_command_shows_and_clears_a_draft_that_was_left(jobs):
    (jobs.folder / "cache").mkdir(0o700)
    draft = jobs.folder / "cache" / f"{'a' * 64}.{'b' * 16}.draft.paddle-compile-prof"
    draft.write_bytes(bytes(2 * 10**6))

    listed = jobs.tool("cache", "cache").stdout

    assert "a killed launch left" in listed and listed.endswith("0 entries, 1 draft, 2.0 MB.\n")
    assert "1 draft" in jobs.tool("cache", "cache", "--clear").stdout and not draft.exists()


@contextlib.contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_failed_write_loses_no_entry_and_is_tried_again_a_day_later(
    tmp_path, model, capfd, monkeypatch
):
    large = zoo.export("tails", tmp_path / "large")
    room = nearly_an_entry(large, tmp_path)
    monkeypatch.setenv(store.LIMIT_VARIABLE, f"{(room + 1000) / 1e6:f}")  # not enough for both
    with cached(tmp_path / "cache") as cache:
        cache.start(model)
        with files_of_at_most(room):
            bits, outcome = cache.start(large)
        (line,) = said(capfd)

        assert bits == bare(large) and "not stored" in outcome and "File too large" in line
        assert cache.start(model)[1] == "hit" and len(cache.entries()) == 1
        assert cache.start(large)[1].startswith("declined: an earlier launch did not store it: its")

        monkeypatch.setattr(time, "time", lambda now=time.time: now() + store.RETRY_SECONDS)
        assert [cache.start(large)[1] for _ in range(2)] == [FIRST, "hit"]
        assert len(list(cache.folder.iterdir())) == 1


def test_a_full_disk_is_named_and_tried_again_once_it_has_room(cache, tmp_path, monkeypatch):
    model, disk = zoo.export("tails", tmp_path / "model"), shutil.disk_usage(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: disk._replace(free=10**6))
        first, second = (cache.start(model)[1] for _ in range(2))

    assert first.startswith(FIRST) and second.startswith("declined: an earlier launch")
    assert first.endswith("and the disk has 1.0 MB") and second.endswith("the disk has 1.0 MB")
    assert [cache.start(model)[1] for _ in range(2)] == [FIRST, "hit"]


def test_a_failure_does_not_hide_the_entry_of_a_launch_that_succeeded(cache, tmp_path):
    model = zoo.export("tails", tmp_path / "model")
    cache.start(model)
    (entry,) = cache.entries()
    aside = entry.rename(tmp_path / "aside")
    with files_of_at_most(10**6):
        assert "not stored" in cache.start(model)[1]
    aside.rename(entry)

    assert cache.start(model)[1] == "hit"


def test_an_entry_that_cannot_be_loaded_for_want_of_room_is_not_called_damaged(cache, model):
    expected, _ = cache.start(model)
    with files_of_at_most(1000):
        bits, outcome = cache.start(model)

    assert bits == expected and "File too large" in outcome and "damaged" not in outcome
    assert cache.start(model)[1] == "hit"


@contextlib.contextmanager
def as_a_service(folder):
    """As a user who may read the folder, and not write. Root may write anywhere."""
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o555)
    if IS_ROOT:
        os.seteuid(NOBODY)
    try:
        yield
    finally:
        if IS_ROOT:
            os.seteuid(0)
        for path in [folder, *folder.rglob("*")]:
            path.chmod(0o755)


def test_a_read_only_folder_hits_and_a_miss_there_says_its_cause(capfd):
    with tempfile.TemporaryDirectory() as image, cached(Path(image, "cache")) as cache:
        model = zoo.export("convnet", Path(image, "model"))
        expected, _ = cache.start(model)
        with as_a_service(Path(image)):
            assert cache.start(model) == (expected, "hit")
            assert said(capfd) == []
            assert cache.start(model, lambda config: config.disable_gpu())[0] == expected

    (line,) = said(capfd)
    assert "Permission denied" in line and "the Config changed" in line


def test_a_folder_that_cannot_be_made_costs_one_line(tmp_path, model, capfd):
    (tmp_path / "file").write_text("mine")
    with cached(tmp_path / "file") as cache:
        assert cache.start(model)[0] == bare(model)

    assert len(said(capfd)) == 1 and (tmp_path / "file").read_text() == "mine"


def test_the_folder_and_its_entries_are_private_whatever_the_umask(cache, model):
    before = os.umask(0)
    try:
        cache.start(model)
    finally:
        os.umask(before)

    modes = [stat.S_IMODE(path.stat().st_mode) for path in (cache.folder, *cache.entries())]
    assert modes == [0o700, 0o600]


def give_away(path, monkeypatch):
    if IS_ROOT:
        os.chown(path, NOBODY, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: NOBODY)


def link_elsewhere(path, _):
    path.symlink_to(shutil.move(str(path), str(path.parent.parent / "elsewhere")))


@pytest.mark.parametrize(
    ("part", "expose", "reason"),
    [
        ("folder", lambda path, _: path.chmod(0o1777), "others can write"),
        ("folder", lambda path, _: path.chmod(0o770), "others can write"),
        ("folder", give_away, "belongs to another user"),
        ("entry", lambda path, _: path.chmod(0o606), "others can write"),
        ("entry", give_away, "belongs to another user"),
        ("entry", link_elsewhere, "not a plain file"),
    ],
)
def test_what_another_could_have_written_is_not_used(
    cache, model, capfd, monkeypatch, part, expose, reason
):
    expected, _ = cache.start(model)
    (entry,) = cache.entries()
    before = entry.read_bytes()
    expose(cache.folder if part == "folder" else entry, monkeypatch)

    bits, outcome = cache.start(model)

    assert bits == expected and outcome.startswith("declined")
    assert reason in said(capfd)[0]
    assert cache.entries() == [entry] and entry.read_bytes() == before


def test_the_least_recently_used_entry_makes_room(cache, model, monkeypatch):
    def start(threads):
        return cache.start(model, lambda config: config.set_cpu_math_library_num_threads(threads))

    start(1), start(2)
    for age, entry in enumerate(sorted(cache.entries(), key=os.path.getmtime)):
        os.utime(entry, (age, age))
    monkeypatch.setenv(store.LIMIT_VARIABLE, f"{2.5 * entry.stat().st_size / 1e6:f}")
    (cache.folder / "notes.txt").write_text("mine" * 10**5)
    os.utime(cache.folder / "notes.txt", (0, 0))

    assert start(1)[1] == "hit"
    start(3)

    assert len(cache.entries()) == 3 and (cache.folder / "notes.txt").exists()
    assert [start(threads)[1] == "hit" for threads in (1, 3, 2)] == [True, True, False]


@pytest.mark.parametrize(("limit", "reason"), [("0.001", "allows 0.0 MB"), ("4 GB", "not '4 GB'")])
def test_an_entry_over_the_limit_evicts_nothing(cache, model, capfd, monkeypatch, limit, reason):
    cache.start(model)
    monkeypatch.setenv(store.LIMIT_VARIABLE, limit)
    cache.start(model, lambda config: config.disable_gpu())

    assert reason in said(capfd)[0] and len(cache.entries()) == 1
    monkeypatch.delenv(store.LIMIT_VARIABLE)
    assert cache.start(model, lambda config: config.disable_gpu())[1] == "miss: the Config changed"


def test_the_command_lists_each_entry_with_its_cause_and_clears_only_those(jobs, cache, model):
    cache.start(model)
    cache.start(model, lambda config: config.disable_gpu())
    entry = cache.entries()[0]
    others = [cache.folder / name for name in ("notes", f"copy of {entry.name}", "f" + entry.name)]
    for other in others:
        shutil.copy(entry, other)
    others.append(cache.folder / entry.name.replace(entry.stem, "0" * 64))
    others[-1].symlink_to(others[0])

    listed = jobs.tool("cache", cache.folder).stdout
    cleared = jobs.tool("cache", cache.folder, "--clear").stdout

    assert listed.count(model + served.PROGRAM_SUFFIX) == 2 and "2 entries" in listed
    assert "because the Config changed" in listed and FIRST.partition(": ")[2] in listed
    assert cleared.startswith("Removed 2 entries") and cache.entries() == sorted(others)


def test_the_command_names_a_folder_that_is_not_there(jobs):
    done = jobs.tool("cache", "nowhere")

    assert done.returncode == 2 and "nowhere: No such file" in done.stderr
    assert not (jobs.folder / "nowhere").exists()
