import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import profiler
from paddle_compile_hooks.shared import records
from profiler import capture, cli, directory, reports
from profiler.capture import process_folders
from profiler.capture.record_file import RecordFile, check
from profiler.replay import reproducer
from profiler.reports.summary import summary

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(FIXTURES / "format-1", tmp_path / "out"))


def file_of(folder, name):
    (file,) = folder.glob(f"capture/*/{name}")
    return file


def test_each_released_format_has_a_fixture():
    names = {path.name for path in FIXTURES.glob("*-spans")}
    assert names == {f"format-{number}-spans" for number in range(1, records.FORMAT + 1)}


def keys_of(thing, prefix=""):
    if isinstance(thing, list):
        return {key for item in thing for key in keys_of(item, prefix)}
    if isinstance(thing, dict):
        return {key for k, v in thing.items() for key in {prefix + k, *keys_of(v, f"{prefix}{k}.")}}
    return set()


def test_format_1_opens_whole_and_its_report_keeps_every_key(copy):
    released = json.loads((copy / "report.json").read_text())

    reports.publish(copy, quiet=True)

    report = json.loads((copy / "report.json").read_text())
    assert keys_of(report) >= keys_of(released)
    assert report["ops"] == released["ops"]
    assert report["compile_seconds"] == pytest.approx(released["compile_seconds"])
    assert report["findings"][0]["rule"] == "clip-rescan"
    result = profiler.load(copy)
    assert len(result.graph) == released["ops"]["total"]
    assert result.findings[0].user_site[:3] == ("train.py", 8, "<module>")
    assert "minimize" in capture.read(copy)[0].sources["train.py"][8]


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("*-spans")), ids=lambda path: path.name)
def test_spans_keep_their_meaning_in_each_format(fixture):
    released = json.loads((fixture / "report.json").read_text())

    profile = reports.load(fixture)

    report, spans = summary(profile), profile.slowest.process.spans
    assert keys_of(report) >= keys_of(released)
    assert report["phases"] == pytest.approx(released["phases"], abs=0.01)  # one sample
    assert [run["seconds"] for run in report["first_runs"]] == [
        run["seconds"] for run in released["first_runs"]
    ]
    assert report["findings"][0] == released["findings"][0]
    roles = {span.label: span.detail.role for span in spans}
    assert roles.items() >= {
        ("my phase", records.OWN_PHASE),
        ("Executor.run", records.RUN),
        ("create the executor (passes, analysis)", records.LAZY_EXECUTOR),
        ("convert", records.CONVERSION),
        ("trace", records.TRACE),
    }
    traces = [span.detail for span in spans if span.detail.role == records.TRACE]
    assert [(trace.cached, "[2, 2]" in trace.guards[0]) for trace in traces] == [(0, 0), (1, 1)]


def test_a_stall_in_cpp_keeps_its_function_its_proof_and_its_program():
    fixture = FIXTURES / "format-4-stall"
    released = json.loads((fixture / "report.json").read_text())

    report = summary(reports.load(fixture))

    first = report["findings"][0]
    assert keys_of(report) >= keys_of(released)
    assert first["seconds"] == released["findings"][0]["seconds"]
    assert first["kind"] == "superlinear" and "InitInputsOutputsIds" in first["title"]
    program = reproducer.read_program(*process_folders(fixture))
    assert (program["ir"], program["size"], len(program["ops"])) == ("pir", 4808, 16)


def python(source):
    return subprocess.check_output([sys.executable, "-c", source], encoding="utf-8")


@pytest.mark.parametrize("command", ["report {0}", "diff {0} {0} -o {0}/diff"])
def test_a_capture_opens_without_the_modules_of_unix(copy, command):
    printed = python(
        "import signal, subprocess, sys\n"
        "sys.modules.update(dict.fromkeys(['fcntl', 'resource', 'termios']))\n"
        "del signal.SIGHUP, signal.SIGKILL, signal.SIGPIPE\n"
        "from profiler import cli\n"
        f"sys.exit(cli.main({command.format(copy).split()}))"
    )
    assert "Reports: " in printed


@pytest.mark.parametrize("name", [records.JOB_FILE, records.SIDECAR_FILE])
def test_a_capture_cut_anywhere_opens_or_is_refused(copy, name):
    file = file_of(copy, name)
    whole = file.read_bytes()
    first_line = whole.index(b"\n") + 1 if name == records.JOB_FILE else 0
    line_ends = [index + 1 for index, byte in enumerate(whole) if byte == ord("\n")]
    cuts = {
        0,
        first_line,
        *line_ends[:: len(line_ends) // 25],
        *range(1, len(whole), len(whole) // 15),
    }
    for cut in sorted(cuts):
        file.write_bytes(whole[:cut])
        if cut < first_line:
            with pytest.raises(profiler.ProfilerError, match="ends before its first record"):
                profiler.load(copy)
        else:
            complete = name != records.JOB_FILE or cut == len(whole)
            assert reports.load(copy).complete == complete


@pytest.mark.parametrize("damage", [b"\x00\xff", b'["ops",7]', b'["unheard-of"]', b"{}", b"3"])
def test_a_damaged_line_is_named(copy, damage):
    file = file_of(copy, records.JOB_FILE)
    lines = file.read_bytes().splitlines()
    file.write_bytes(b"\n".join([*lines[:3], damage, *lines[3:], b""]))

    with pytest.raises(profiler.ProfilerError, match=r"damaged: .*job.jsonl, line 4$"):
        capture.read(copy)


def mutants(value, place=()):
    """Each place in a record, with the record in which a value of another type stands there."""
    if place:
        wrong = {str: [7], int: ["7", 0.5, True], list: ["text"], dict: [[]], bool: ["no"]}
        yield from ((place, each) for each in [*wrong.get(type(value), []), {"a": {}}, [[{}]]])
    if isinstance(value, (list, dict)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            for where, mutant in mutants(item, (*place, key)):
                changed = value.copy()
                changed[key] = mutant
                yield where, changed


def shape_of(value):
    if isinstance(value, dict):
        return frozenset((key.isdigit() or key, shape_of(item)) for key, item in value.items())
    return frozenset(map(shape_of, value)) if isinstance(value, list) else type(value)


def shortened(value):
    """With few rows, and few lines of source."""
    if isinstance(value, list) and all(isinstance(item, list) for item in value):
        return value[:2]
    is_source = isinstance(value, dict) and all(map(str.isdigit, value))
    return dict(list(value.items())[:2]) if is_source else value


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("*/capture/*/*.jsonl")), ids=lambda f: f"{f.parts[-4]}-{f.name}"
)
def test_a_field_of_the_wrong_type_is_named(file, tmp_path):
    lines = file.read_text().splitlines(keepends=True)
    header = lines[:1] if file.name == records.JOB_FILE else []  # it tells the format
    examples = {(r[0], shape_of(r)): list(map(shortened, r)) for r in map(json.loads, lines)}
    path, accepted = tmp_path / file.name, set()
    for record in examples.values():
        if record[0] == "end":  # its totals are the only numbers that need not be whole
            record[2] = {name: float(total) for name, total in record[2].items()}
        before = [] if record[0] == "process" else header
        for place, mutant in mutants(record):
            path.write_text("".join([*before, json.dumps(mutant), "\n"]))
            try:
                list(RecordFile(path).read())
                accepted.add((record[0], *place))
            except profiler.ProfilerError as error:
                assert str(error).endswith(f"damaged: {path}, line {len(before) + 1}")
    assert accepted <= {("begin", 8, "feed", 0)}  # formats 1 and 2 kept a feed's key as it came


@pytest.mark.parametrize(
    ("name", "line"),
    [
        (records.EXIT_FILE, '["exit",4242,"0"]'),
        (records.CPP_FILE, '["finish",1000000000000,4476224099254,{"inside":[["a","1",2]]}]'),
        (records.JOB_FILE, '["end",4476271811288,{"ops":null},"finished",null]'),
        (records.SIDECAR_FILE, '["memory",4474845564478,null,0]'),
    ],
)
def test_the_command_names_a_field_of_the_wrong_type(name, line, tmp_path, capfd):
    file = file_of(shutil.copytree(FIXTURES / "format-2-spans", tmp_path / "out"), name)
    lines = [*file.read_text().splitlines(), line]
    file.write_text("\n".join([*lines, ""]))

    assert cli.main(["report", str(tmp_path / "out")]) == 2
    assert capfd.readouterr().err.endswith(f"damaged: {file}, line {len(lines)}\n")


def test_every_record_can_be_checked():
    for record_type in records.KINDS:
        with pytest.raises(TypeError, match="belongs"):
            check(record_type, [None])


def test_a_newer_format_asks_for_an_upgrade(copy):
    file = file_of(copy, records.JOB_FILE)
    file.write_bytes(file.read_bytes().replace(b'"format":1', b'"format":99'))

    with pytest.raises(profiler.ProfilerError, match=r"format 99.*upgrade"):
        capture.read(copy)


def test_an_earlier_run_is_moved_aside_not_lost(copy):
    (copy / directory.MARKER_FILE).touch()
    (earlier,) = process_folders(copy)

    directory.prepare(copy)

    assert process_folders(copy) == []
    assert (copy / "earlier" / earlier.name / records.JOB_FILE).exists()
