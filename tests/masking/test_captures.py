"""Secrets on their way into a capture, and out of an old one."""

import hashlib
import json
import linecache
import shutil

import pytest

from paddle_compile_hooks.record.recorder import MAX_ATTRIBUTES_LENGTH, Recorder
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.shared import records
from paddle_compile_hooks.shared.origins import Origins
from profiler import capture, cli
from profiler.explain import explain
from profiler.sidecar.loops import RunningLoop
from profiler.sidecar.writer import MAX_LINE_LENGTH, Writer
from support import ROOT


def digest(text):
    return hashlib.sha1(text.encode()).hexdigest()[:8]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "capture" / "host-1"
    folder.mkdir(parents=True)
    header = records.Process(records.FORMAT, "0", None, "host", 1, None, [], str(tmp_path), 0)
    records.append(folder / records.JOB_FILE, [header, records.Block(0, 0)])
    return folder


def test_a_loops_string_can_be_guessed_only_if_the_capture_names_it(folder, tmp_path):
    def build(name):
        op = records.Op(0, "tanh", 1, 1, 1, 0, 1, None, None, "/", [], [name], [None])
        records.append(folder / records.JOB_FILE, [records.Ops([op])])

    texts, writer = ["x", "x@GRAD", "FAKE"], Writer(folder, Origins(str(tmp_path)))
    build("x")
    writer.add_probe(1, [RunningLoop("f", 1, 2, "f", "for", 3, 1, "str", digest(t)) for t in texts])
    writer.flush()
    build("x@GRAD")  # backward loops over names long before it makes their ops
    writer.flush()

    assert digest("FAKE") not in (folder / records.SIDECAR_FILE).read_text()
    (probe,) = capture.read(tmp_path)[0].probes
    assert [loop.name_digest for loop in probe.loops[:2]] == [digest("x"), digest("x@GRAD")]


def saved_source(folder, file, line, built_later=()):
    writer = Writer(folder, Origins(str(folder.parents[1])))
    writer.add_source(str(file), line)
    writer.flush()
    records.append(folder / records.JOB_FILE, built_later)
    writer.flush()
    (source,) = capture.read(folder.parents[1])[0].sources.values()
    return source


def test_source_is_masked_with_the_lines_before_it_and_before_it_is_cut(folder, tmp_path):
    url = "url = 'FAKEFAKEFAKE'".rjust(MAX_LINE_LENGTH + 8)
    lines = ["def f():", "  text = '''", *["  FAKE"] * 300, "  '''", url, "  build()  # FAKE"]
    (tmp_path / "job.py").write_text("\n".join(lines))

    source = saved_source(folder, tmp_path / "job.py", len(lines))

    assert source[len(lines)] == "  build()" and "FAKE" not in str(source)


def test_source_keeps_the_names_of_the_graph_and_existing_paths(folder, tmp_path):
    legacy = records.Op(0, "tanh", 1, 1, 1, 0, 1, None, None, "/", [], ["image"], [None])
    of_pir = legacy._replace(type="pd_op.relu", block=-1, outputs=[16])
    graph = [
        records.Block(-1, 1),
        records.Attributes(0, 'name:"label"'),
        records.Ops([legacy, of_pir]),
    ]
    line = 'f("tanh", "relu", "image", "label", "capture/host-1", "{}")'
    (tmp_path / "job.py").write_text(line.format("FAKE"))

    assert saved_source(folder, tmp_path / "job.py", 1, graph) == {1: line.format("***")}


@pytest.mark.parametrize(
    ("file", "is_kept"),
    [
        ("site-packages/paddle/a.py", True),
        ("site-packages/a.py", False),
        ("to_static_tmp/a.py", False),
    ],
)
def test_only_paddles_source_is_kept_whole(file, is_kept, folder, tmp_path):
    path, line = tmp_path / file, 'op.attr("op_role")  # why'
    path.parent.mkdir(parents=True)
    path.write_text(line)

    assert saved_source(folder, path, 1) == {1: line if is_kept else 'op.attr("***")'}


def test_a_notebooks_cell_is_masked(folder, monkeypatch):
    cell = "<ipython-input-1-0a>"
    monkeypatch.setitem(linecache.cache, cell, (0, None, ["login('FAKE')  # FAKE\n"], cell))

    assert saved_source(folder, cell, 1) == {1: "login('***')"}


def test_attributes_are_masked_before_they_are_cut_or_digested():
    recorder = Recorder()
    for secret in ("FAKE-ONE", "FAKE-TWO"):
        recorder.attributes(
            f"url:'http://me:{secret}@host',axis:1".rjust(MAX_ATTRIBUTES_LENGTH + 16)
        )
        recorder.attributes(" " * MAX_ATTRIBUTES_LENGTH + f",password:'{secret}'")

    assert len(recorder.journal.events) == 2
    assert "FAKE" not in str(recorder.journal.events)


def test_a_fault_is_masked_before_it_is_cut(capfd):
    faults.report("a test", OSError(f"{'.' * (faults.MAX_CAUSE_LENGTH - 25)} ftp://me:FAKEFAKE@h"))
    faults.reset()

    said = capfd.readouterr().err
    assert "a test failed" in said and "FAKE" not in said


def test_an_error_of_the_command_repeats_no_secret(capfd):
    assert cli.main(["report", "out", "--password", "FAKE", "--api_key=FAKE"]) == 2
    assert "--password *** --api_key=***" in capfd.readouterr().err


@pytest.mark.parametrize("fixture", ["format-1-spans", "format-2-spans", "format-3-spans"])
def test_an_old_capture_is_masked_as_it_is_read(fixture, tmp_path, capfd):
    out = shutil.copytree(ROOT / "tests/capture/fixtures" / fixture, tmp_path / "out")
    (folder,) = out.glob("capture/*")
    job, sidecar = folder / records.JOB_FILE, folder / records.SIDECAR_FILE
    before = capture.read(out)[0]
    text = job.read_text().replace('"argv":[', '"argv":["-p","FAKE","FAKE",')
    text = text.replace('"evidence":"', '"evidence":"token=FAKEFAKE ')
    text = text.replace(
        '"guards":["', """"guards":["password == 'FAKE'","argument 2 is 'FAKE'",\""""
    )
    job.write_text(text + '["note","at ftp://me:FAKE@host"]\n["attributes",999,"secret:FAKE"]\n')
    lines = {str(n): "connect('me', 'FAKE')  # FAKE" for n in range(1, 30)}
    sidecar.write_text(
        sidecar.read_text() + json.dumps(["source", "/srv/job/spans.py", lines]) + "\n"
    )

    assert cli.main(["report", str(out)]) == 0
    assert cli.main(["diff", str(out), str(out), "-o", str(out / "diff")]) == 0

    after = capture.read(out)[0]
    assert "FAKE" not in repr(after) + str(capfd.readouterr())
    assert [op._replace(span=None) for op in after.ops] == [
        op._replace(span=None) for op in before.ops
    ]
    assert "connect(" in (out / "report.html").read_text()
    reports = [f for f in out.rglob("*") if f.is_file() and f.parent != folder]
    assert [file.name for file in reports if b"FAKE" in file.read_bytes()] == []


@pytest.mark.parametrize("options", [[], ["--json"]])
@pytest.mark.parametrize(
    "error",
    [
        "OSError: no answer from http://me:FAKE@host/m?access_token=FAKE",
        f"OSError: no answer {'.' * 466} http://me:FAKEFAKEFAKE@host/m",
        "RuntimeError: (NotFound) Cannot open file ftp://me:FAKE@host/m, please confirm whether "
        "the file is normal.\n  [Hint: no answer for --password FAKE] (at /paddle/fluid/a.cc:1)",
        "CalledProcessError: Command '['db', '--answer', '-p', 'FAKE']' returned status 1.",
        "Container rank 0 status failed cmd ['answer.py', '-p', 'FAKE'] code 1 log a",
    ],
    ids=["unknown", "cut", "known", "subprocess", "launcher"],
)
def test_explain_quotes_no_secret(error, options, tmp_path, capfd):
    log, source = tmp_path / "job.log", '    connect("me", "FAKE")'
    log.write_text(
        f'Traceback (most recent call last):\n  File "a.py", line 1, in f\n{source}\n{error}\n'
    )

    assert cli.main(["explain", str(log), *options]) == 0

    printed = capfd.readouterr().out
    assert "answer" in printed and "FAKE" not in printed


@pytest.mark.parametrize(
    ("source", "line_end"),
    [
        ("check(\"KeyError: FAKE\", 'Check failed: FAKE')", "\n"),
        ("check(\"KeyError: FAKE\", 'Check failed: FAKE')", " "),
        ('start()  # first    check("KeyError: FAKE")', " "),
        ("check()  # or ValueError: FAKE", "\n"),
    ],
)
def test_explain_takes_no_line_of_source_for_a_message(source, line_end):
    lines = ["Traceback (most recent call last):", '  File "a.py", line 1, in f', f"    {source}"]

    explanation = explain([line_end.join([*lines, "OSError: it's gone"])])

    assert explanation.other_error.innermost == "OSError: it's gone"
    assert explanation.other_error.user_site.file == "a.py"
    assert "FAKE" not in repr(explanation)
