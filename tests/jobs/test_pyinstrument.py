"""pyinstrument's callback runs in the middle of the job's code, and of ours."""

from paddle_compile_hooks.record import inprocess_sampler
from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.shared import records

# A line that has its own place numbered, as one that builds an op does.
BUILD = "number(('job.py', {line}, '<module>'))"


def test_no_sample_names_a_frame_that_is_not_yet_written():
    recorder = Recorder()
    recorder.start_building()
    sampler = inprocess_sampler.InProcessSampler(recorder)

    def slow_emit(record):
        """Lasts until the sampler has struck."""
        if record[1:2] == ("job.py",):
            until = inprocess_sampler.clock() + 2e9 * inprocess_sampler.INTERVAL_SECONDS
            while inprocess_sampler.clock() < until:
                pass
        recorder.emit(record)

    recorder.symbols = records.Symbols(slow_emit)
    job = compile("\n".join(BUILD.format(line=line) for line in range(1, 11)), "job.py", "exec")
    sampler.resume()
    exec(job, {"number": recorder.symbols.frame})
    sampler.pause()

    frames = set()
    for record in recorder.journal.events:
        if isinstance(record, records.Frame):
            frames.add(record.id)
        assert not isinstance(record, records.Stack) or record.frame in frames
    assert records.Samples in map(type, recorder.journal.events)
