"""Drives the pages as a user would. The `visit` fixture fails on any console error."""

import re

import pytest

from profiler.analysis import wording
from profiler.reports import flamegraph, html
from profiler.reports.escaping import one_line
from reports import made_up

pytestmark = pytest.mark.browser

CULPRIT = "append_gradient_clip_ops (paddle/fluid/clip.py:535)"
ALL_ATTRS = "all_attrs (paddle/fluid/framework.py)"
EXECUTOR = "run (paddle/fluid/executor.py)"


def under_many_callers():
    """A culprit that takes 1 s under each of four lines, and half of that in a callee."""
    job, callee = made_up.training(), made_up.paddle("framework.py", 2100, "all_attrs")
    for line in range(4):
        stack = made_up.MODEL._replace(line=100 + line), made_up.CLIP
        job.spend(0.5, "construct", *stack)
        job.spend(0.5, "construct", *stack, callee)
    return made_up.profile_of(job, findings=[made_up.clip_finding(4)])


@pytest.fixture
def page(visit):
    return visit(html.render(made_up.stalled()))


def frame(page, name):
    return page.locator(f'.frame[name="{name}"] rect')


def wait_for_share(page, name, share):
    """Until the frame takes that much of the flame graph's width."""
    page.wait_for_function(
        """([name, share]) => {
            const box = document.querySelector(`.frame[name="${name}"]`);
            const width = box?.querySelector("rect").getAttribute("width") ?? 0;
            return Math.abs(width / document.querySelector(".canvas").clientWidth - share) < 0.01;
        }""",
        arg=[name, share],
    )


def readout(page):
    return page.inner_text("#flame .readout")


def column(page, index):
    return page.locator(f"#ops tbody tr:visible td:nth-child({index})").all_inner_texts()


def boxes(page):
    return page.locator(".picture button b").all_inner_texts()


def test_every_kind_of_run_opens_with_its_verdict_and_fits_a_laptop(visit):
    for make in made_up.EVERY_KIND:
        page = visit(html.render(make()))
        assert page.text_content("h1") == one_line(wording.verdict(make()))
        assert page.evaluate("document.documentElement.scrollWidth") == 1280
        assert page.is_visible("text=covers only") == (make is made_up.killed)
        assert page.locator("#flame").count() == (make is not made_up.empty)
        assert page.locator("#ops").count() == (make not in (made_up.empty, made_up.attached))


def test_a_finding_shows_its_source_path_plot_and_fix(page):
    assert page.inner_text(".source tr:last-child").split() == [
        "9.0",
        "s",
        "537",
        "visit(op.all_attrs())",
    ]
    assert page.locator(".path b").all_inner_texts() == ["main", "minimize", made_up.CLIP.function]
    assert page.locator(".plot circle").count() == 3
    assert "--fix" in page.inner_text(".fix")


def test_zooming(page):
    wait_for_share(page, CULPRIT, 12 / 16)
    frame(page, EXECUTOR).click()
    wait_for_share(page, EXECUTOR, 1)
    wait_for_share(page, CULPRIT, 0)
    page.click("text=Zoom out")
    wait_for_share(page, CULPRIT, 12 / 16)


def test_zooming_with_the_keyboard(page):
    page.focus(".canvas")
    for key in ("ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    assert readout(page) == "2.0 s, 13%: executor"
    page.keyboard.press("Escape")
    wait_for_share(page, CULPRIT, 12 / 16)


def test_searching(page):
    page.fill("#flame input", "CLIP.py")
    assert readout(page) == "Matches: 12.5 s, 78%"
    assert page.locator('[data-look="match"]').count() == 2
    page.fill("#flame input", "(*")
    assert readout(page) == "No frame matches."


def test_selecting_a_stretch_narrows_the_flame_graph(page):
    page.locator("#timeline").scroll_into_view_if_needed()
    stall = page.locator(".stall rect").bounding_box()  # from 2 s to 14 s
    for seconds, act in ((11, page.mouse.down), (15, page.mouse.up)):
        page.mouse.move(stall["x"] + stall["width"] * (seconds - 2) / 12, stall["y"] + 40)
        act()
    assert page.inner_text("#stretch") == "from 11.0 s to 15.0 s"
    wait_for_share(page, EXECUTOR, 1 / 4)

    page.fill("[name=from]", "13")
    page.keyboard.press("Enter")
    wait_for_share(page, EXECUTOR, 1 / 2)
    page.click("#timeline .phase:has-text('executor')")
    wait_for_share(page, EXECUTOR, 1)
    page.click("text=Select all")
    wait_for_share(page, EXECUTOR, 2 / 16)


def test_a_culprit_that_shares_its_stretch_is_marked_so(visit):
    job = made_up.Job()
    for _ in range(100):
        job.spend(0.05, "optimizer", made_up.MINIMIZE, made_up.CLIP)
        job.add_ops(1, "sgd", "optimizer", made_up.MINIMIZE, each=0.05)
    page = visit(html.render(made_up.profile_of(job, findings=[made_up.clip_finding(5)])))
    assert page.locator(".stall").all_text_contents() == ["Finding 1, on and off"]


def test_following_a_finding_opens_its_rank_at_its_frame(visit):
    page = visit(html.render(made_up.two_ranks()))
    page.click("#processes >> text=rank 0")
    wait_for_share(page, EXECUTOR, 1 / 2)
    page.click("text=Show in the flame graph")
    wait_for_share(page, CULPRIT, 1)
    assert page.locator("#process option:checked").inner_text() == "rank 1"
    assert 0 < frame(page, CULPRIT).bounding_box()["y"] < 800


def test_following_a_finding_merges_all_of_its_time(visit):
    page = visit(html.render(under_many_callers()))
    page.click("text=Show in the flame graph")
    wait_for_share(page, CULPRIT, 1)
    wait_for_share(page, ALL_ATTRS, 1 / 2)
    frame(page, "finding 1").dispatch_event("mouseover")
    assert readout(page) == "4.0 s, 100%: finding 1"
    page.click("text=Show all time")
    wait_for_share(page, EXECUTOR, 2 / 8)


def test_the_inverted_view_merges_a_callee_and_shows_its_callers(visit):
    page = visit(html.render(under_many_callers()))
    page.click("text=By callee")
    wait_for_share(page, ALL_ATTRS, 2 / 8)
    frame(page, ALL_ATTRS).click()
    wait_for_share(page, "main (train.py:103)", 1 / 4)
    page.click("text=Show in the flame graph")
    wait_for_share(page, ALL_ATTRS, 1 / 2)
    page.click("text=By caller")
    wait_for_share(page, CULPRIT, 1)


def test_a_finding_without_a_culprit_has_the_call_below_the_users_line(visit):
    profile = made_up.healthy()
    finding = made_up.clip_finding(2, culprit=None, phase="executor", source=(), path=())
    finding = finding.with_slices(s for s in profile.slowest.samples if made_up.RUN in s.stack)
    profile.findings, profile.slowest.numbered = [finding], {1: finding}
    page = visit(html.render(profile))
    page.click("text=Show in the flame graph")
    wait_for_share(page, EXECUTOR, 1)


def test_a_finding_outside_compile_time_has_no_link_and_no_share(visit):
    profile = made_up.healthy()
    finding = made_up.clip_finding(2).with_slices(profile.slowest.ledger.slices[:1])
    profile.findings, profile.slowest.numbered = [finding], {1: finding}
    page = visit(html.render(profile))
    assert page.inner_text(".finding .cost") == "2.0 s outside compile time"
    assert page.locator("text=Show in the flame graph").count() == 0


def test_the_timelines_last_label_is_whole(visit):
    job = made_up.Job()
    job.spend(1000, "construct", made_up.MODEL)
    page = visit(html.render(made_up.profile_of(job)))
    last = page.locator("#timeline .axis text").last
    assert last.text_content() == "1,000 s"
    label, chart = last.bounding_box(), page.locator("#timeline svg").bounding_box()
    assert label["x"] + label["width"] <= chart["x"] + chart["width"]


def test_tables_sort_and_search(page):
    page.click("#ops th:visible >> text=Type")
    assert column(page, 1) == ["elementwise_mul", "mul", "mul_grad", "relu"]
    page.click("text=By your line")
    for expected in (["120", "80"], ["80", "120"]):
        page.click("#ops th:visible >> text='Ops'")
        assert column(page, 2) == expected
    page.click("text=By series")
    page.fill("#ops input", "clipping")
    assert column(page, 1) == ["elementwise_mul"]


def test_the_op_graph_opens_down_to_one_ops_neighbours(page):
    for expected, opened in [
        (["construct", "backward", "optimizer"], 0),
        (["layer_0", "layer_1", "layer_2", "layer_3"], 1),
        (["mul", "relu"], 1),
        (["relu"] * 10, 0),
    ]:
        assert boxes(page) == expected
        page.locator(".picture button").nth(opened).press("Enter")
    assert boxes(page) == ["mul", "mul", "relu", "relu", "relu"]
    facts = page.inner_text("#graph .facts")
    assert "construct / encoder / layer_1" in facts
    assert "relu_30.tmp_0: float32[-1, 8]" in facts
    page.click(".trail >> text=All ops")
    assert len(boxes(page)) == 3


def test_copying_as_markdown(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#copy")
    page.wait_for_selector("text=Copied")
    assert page.evaluate("navigator.clipboard.readText()") == html.summary(made_up.stalled())


def test_the_theme_follows_the_system_until_it_is_switched(page):
    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour).group())

    page.emulate_media(color_scheme="dark")
    page.reload()
    assert brightness() < 50
    page.click("#theme")
    assert brightness() > 200


def test_the_scripts_word_figures_as_python_does(page):
    for seconds in (None, 0.00004, 0.0123, 0.456, 7.89, 119.2, 486.3):
        assert page.evaluate("duration", seconds) == wording.duration(seconds)
    for part in (0, 3, 123, 2000):
        assert page.evaluate("part => share(part, 1000)", part) == wording.share(part, 1000)
        assert page.evaluate("size", part * 1e6) == wording.size(part * 1e6)


def test_the_users_names_stay_text(visit):
    name = one_line(made_up.HOSTILE)
    profile = made_up.hostile()
    page = visit(html.render(profile))
    page.click("text=Show in the flame graph")
    page.select_option("#process", label=name)
    page.click(".picture button >> nth=0")
    for place in (".source", ".path", "#ops", "#graph .facts", "#run", ".canvas"):
        assert name in page.text_content(place)
    assert page.locator("img").count() == 0

    page = visit(flamegraph.render(made_up.hostile()), "flamegraph.svg")
    assert name in page.text_content(".frame.culprit text")


def test_the_page_works_in_a_notebook(visit):
    profile = made_up.stalled()
    notebook = visit("<meta charset=utf-8><h1>Notes</h1>" + html.notebook(profile))
    page = notebook.frames[1]
    page.click("text=Show in the flame graph")
    wait_for_share(page, CULPRIT, 1)
    assert page.url == "about:srcdoc"

    page.evaluate("() => { navigator.clipboard.writeText = () => Promise.reject(); }")
    page.click("#copy")
    page.wait_for_selector("dialog[open]")
    assert page.input_value("dialog textarea") == html.summary(made_up.stalled())


def test_a_hundred_thousand_ops_fit_in_five_megabytes(visit):
    text = html.render(made_up.huge(100_000))
    assert len(text.encode()) < 5_000_000
    page = visit(text)
    wait_for_share(page, "backward", 1 / 3)
    page.click("text=By callee")
    assert readout(page).startswith("The top row")
    counts = re.findall(r"([\d,]+) ops", page.inner_text(".picture"))
    assert sum(int(count.replace(",", "")) for count in counts) == 100_000
    for _ in range(12):  # no group is too large to open
        page.locator(".picture button").last.dispatch_event("click")
        assert 1 < len(boxes(page)) <= 16
    assert page.is_visible("#graph .facts")
    assert "graph.graphml" in page.inner_text("#left-out")


def test_the_svg_marks_the_stall_and_zooms_and_searches(visit):
    page = visit(flamegraph.render(made_up.stalled()), "flamegraph.svg")
    culprit = page.locator(".frame.culprit")
    assert culprit.get_attribute("data-name") == CULPRIT
    assert culprit.get_attribute("width") == "75.0000%"
    culprit.locator("rect").click()
    assert culprit.get_attribute("width") == "100%"
    assert not page.is_visible(f'[data-name="{EXECUTOR}"]')
    page.keyboard.press("Escape")
    assert page.is_visible(f'[data-name="{EXECUTOR}"]')
    page.focus("#search")
    page.keyboard.type("train.py")
    assert page.text_content("#status") == "Matches: 16.00 s, 100.0%"
