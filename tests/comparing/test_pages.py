"""The two pages in a browser. The `visit` fixture fails on any console error."""

import io

import pytest

from comparing import made_up_runs
from profiler.compare.comparison import Comparison
from profiler.compare.scaling import scaling_of
from profiler.reports import diff, scale, terminal
from reports import made_up

NAMES = "a", "b"
LOOP = '.frame[name="append_gradient_clip_ops (paddle/fluid/clip.py)"]'


@pytest.mark.browser
def test_scale_draws_each_curve_and_links_to_each_run(visit):
    page = visit(scale.as_html(scaling_of(made_up_runs.stalling(), 100)))
    page.wait_for_selector(".plot polyline")
    assert "estimated" in page.inner_text("h1")
    assert page.locator(".plot").first.locator("circle").count() == 2 * 4
    assert "superlinear" in page.locator("#sites tbody tr").first.inner_text()
    assert page.locator("#runs a").last.get_attribute("href") == "size-27/report.html"


@pytest.mark.browser
def test_diff_shows_a_stall_that_has_gone_until_the_other_run_is_chosen(visit):
    before, after = made_up_runs.run(10, stall=9, found=True), made_up_runs.run(10)
    page = visit(diff.as_html(Comparison(before, after), NAMES))
    page.hover(LOOP)
    assert page.inner_text(".readout").startswith("9.0 s → 0 (-9.0 s, -100%)")
    assert "--faster" in page.get_attribute(f"{LOOP} rect", "fill")
    page.click("text=Widths after")
    assert page.locator(LOOP).count() == 0
    assert page.locator('.frame[name="construct"]').count() == 1


@pytest.mark.browser
@pytest.mark.parametrize("make", [made_up.empty, made_up.attached, made_up.hostile])
def test_diff_of_odd_captures(visit, make):
    page = visit(diff.as_html(Comparison(make(), make()), (made_up.HOSTILE, "b")))
    assert page.inner_text(".command").startswith("</script><img")
    assert page.locator("img").count() == 0


def test_names_stay_text_in_the_terminal_and_in_markdown():
    digests = [
        diff.digest(Comparison(made_up.hostile(), made_up.empty()), ("[red]a", made_up.HOSTILE)),
        scale.digest(scaling_of({n: made_up.profile_of(hostile(n)) for n in (1, 2, 4)}, 8)),
    ]
    for digest in digests:
        printed = io.StringIO()
        digest.print(terminal.make_console(printed))
        assert "</script>" in printed.getvalue()
        assert "\x1b" not in printed.getvalue()
        assert "\\</script\\>" in digest.markdown()


def hostile(size):
    job = made_up.Job()
    job.add_ops(20 * size, "mul", "construct", made_up.MODEL._replace(function=made_up.HOSTILE))
    return job


@pytest.mark.browser
@pytest.mark.parametrize("width", [390, 1280])
def test_names_keep_their_room_and_seconds_say_what_they_are(visit, width):
    before, after = made_up_runs.run(10, stall=9, found=True), made_up_runs.run(10)
    pages = (
        diff.as_html(Comparison(before, after), NAMES),
        scale.as_html(scaling_of(made_up_runs.stalling(), 100)),
    )
    for text in pages:
        page = visit(text, width=width)
        name = page.locator("td.name", has_text=made_up.CLIP.function)
        assert name.bounding_box()["height"] < 100
        assert page.evaluate("document.documentElement.scrollWidth") == width
    assert "CPU time at 27" in page.inner_text("#sites thead")
    assert "wall" in page.inner_text("#runs thead")


@pytest.mark.browser
def test_diff_shows_each_stage_and_part_and_colours_no_gain_of_a_failed_run(visit):
    before, after = (
        made_up_runs.analysed(made_up_runs.first_run({"BuildScope": n}, imports={"paddle": 2}))
        for n in (9, 1)
    )
    page = visit(diff.as_html(Comparison(before, after), NAMES))
    assert page.inner_text("#passes tbody").split()[:5] == ["BuildScope", "9.0", "s", "1.0", "s"]
    assert page.inner_text("#launch tr:has-text('import paddle')").split()[-1] == "noise"
    assert page.locator(".better").count()
    page = visit(diff.as_html(Comparison(before, made_up_runs.failed(after)), NAMES))
    assert page.locator(".better").count() == 0
    assert "faster" not in page.inner_text("main")
