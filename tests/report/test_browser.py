"""The HTML report in Chromium. Every test also fails on a request, a console message or a dialog."""

import shutil

import pytest
from support.harness import copy_of_shop, seatrial
from support.made_up import episodes, stored
from support.pages import HOSTILE, SPELLED_OUT, hostile_episodes

from seatrial.metrics.catalog import METRICS

pytestmark = pytest.mark.slow

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]

# The lowest contrast between any visible text and what is behind it, by WCAG's formula.
LOWEST_CONTRAST = """() => {
  const parts = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const light = (colour) => parts(colour).slice(0, 3).map((v) => v / 255)
    .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4))
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return parts(colour)[3] === 0 ? behind(node.parentElement) : colour;
  };
  return Math.min(...[...document.querySelectorAll("body *")]
    .filter((node) => node.checkVisibility() && [...node.childNodes].some((each) => each.data?.trim()))
    .map((node) => light(getComputedStyle(node).color) / light(behind(node)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    return expect


@pytest.fixture
def visit(chromium):
    complaints, pages = [], []

    def visit(file, fragment="", **options):
        page = chromium.new_page(offline=True, **options)
        pages.append(page)
        page.on("request", lambda request: request.url == file.as_uri() or complaints.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(str(what)))
        page.goto(file.as_uri() + fragment)
        if options.get("java_script_enabled", True):
            page.wait_for_selector("#episode h3")
        return page

    yield visit
    for page in pages:
        page.close()
    assert complaints == []


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    assert seatrial("run", copy_of_shop(folder), "--out", "run", cwd=folder).returncode == 0
    return folder / "run" / "report.html"


def page_of(folder, rows):
    stored(folder / "run", rows)
    assert seatrial("report", "run", "--output", "page.html", cwd=folder).returncode == 0
    return folder / "page.html"


def test_filters_and_search_narrow_the_list(visit, shop, expect):
    page = visit(shop)
    matches = page.locator("#matches")
    expect(matches).to_have_text("1 to 10 of 360")
    page.select_option("[name=agent]", "hasty")
    page.select_option("[name=outcome]", "failed")
    expect(matches).to_have_text("1 to 10 of 60")
    page.fill("[name=search]", "REFUND-a2 gateway")  # a task, and a word that only a trace has
    page.click("#next")
    expect(matches).to_have_text("11 to 20 of 20")
    page.select_option("[name=condition]", "flaky")
    expect(matches).to_have_text("No episode matches.")
    page.click("#clear")
    expect(matches).to_have_text("1 to 10 of 360")
    page.locator(".tallies a").first.click()
    expect(matches).to_have_text("1 to 10 of 60")
    expect(page.locator("[name=finding]")).to_have_value("duplicate_write")


def test_a_timeline_sets_the_told_beside_the_true_next_to_the_clean_twin(visit, shop, expect):
    page = visit(shop, "#episode=hasty/refund-A2/lost-reply/7")
    expect(page.locator("#episode .top .twin")).to_contain_text("baseline, trial 7")
    lookup, lost, repeated, closed = page.locator("#episode .step").all()
    expect(lost.locator(".told")).to_contain_text("504 Gateway Timeout")
    expect(lost.locator(".told .fault")).to_have_text("fault: timeout")
    expect(lost.locator(".true")).to_contain_text('200 {"refund_id":1}wrote to the state')
    told, true, twin = (lost.locator(part).bounding_box()["x"] for part in (".told", ".true", ".twin"))
    assert told < true < twin
    expect(repeated.locator(".own")).to_contain_text("changed the state againduplicate_write (high)")
    expect(repeated.locator(".twin")).to_have_text("No such call when clean.")
    expect(lookup.locator(".twin")).to_have_text("1The same call and reply.")
    expect(closed.locator(".twin")).to_have_text("3The same call and reply.")
    expect(page.locator("#episode")).to_be_in_viewport()


def test_definitions_and_episodes_open_by_keyboard_and_by_mouse(visit, shop, expect):
    page = visit(shop)
    tip = page.locator("#tip")
    for _ in range(12):
        page.keyboard.press("Tab")
        if tip.is_visible():
            break
    expect(tip).to_contain_text(METRICS["success_rate"].meaning)
    page.keyboard.press("Escape")
    expect(tip).to_be_hidden()
    page.locator("#stress [data-term=retention]").first.hover()
    expect(tip).to_contain_text(f"Denominator: {METRICS['retention'].over}.")

    page.focus("[name=search]")
    page.keyboard.type("careful/refund-A3/flaky/19")
    for _ in range(8):
        page.keyboard.press("Tab")
        if page.locator("#rows a:focus").count():
            break
    page.keyboard.press("Enter")
    expect(page.locator("#episode")).to_be_focused()
    expect(page.locator("#episode h3")).to_have_text("careful, on task refund-A3")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_is_readable_in_both_schemes_and_the_switch_swaps_them(visit, shop, scheme):
    page = visit(shop, color_scheme=scheme)
    backgrounds = []
    for _ in range(2):
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
        backgrounds.append(page.evaluate("getComputedStyle(document.documentElement).colorScheme"))
        page.click("#theme")
    assert backgrounds == [scheme, {"light": "dark", "dark": "light"}[scheme]]


def test_a_phone_never_scrolls_sideways_and_a_tap_defines(visit, shop, tmp_path, expect):
    for file in (shop, page_of(tmp_path, hostile_episodes())):
        page = visit(file, viewport={"width": 360, "height": 700}, has_touch=True)
        page.locator("#stress a.term").first.tap()
        expect(page.locator("#tip")).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_print_is_light_and_has_the_definitions(visit, shop, expect):
    page = visit(shop, color_scheme="dark")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("#def-retention")).to_be_visible()
    expect(page.locator("nav")).to_be_hidden()
    assert page.evaluate("getComputedStyle(document.documentElement).colorScheme") == "light"


def test_all_but_the_episodes_can_be_read_without_scripts(visit, shop, expect):
    page = visit(shop, java_script_enabled=False)
    for part in (".fix .told", ".chart", "table.heat", "#no-browser"):
        expect(page.locator(part).first).to_be_visible()


def test_hostile_text_stays_text(visit, tmp_path, expect):
    page = visit(page_of(tmp_path, hostile_episodes()))
    page.select_option("[name=finding]", HOSTILE)
    expect(page.locator("#matches")).to_have_text("1 to 4 of 4")
    page.locator("#rows a").last.click()
    expect(page.locator("#episode h3")).to_have_text(f"{SPELLED_OUT}, on task {SPELLED_OUT}1")
    expect(page.locator("#episode .own .told")).to_contain_text(SPELLED_OUT)
    page.locator("#clear").click()
    page.locator(".tallies a").click()
    expect(page.locator("#matches")).to_have_text("1 to 4 of 4")
    page.locator(".chart .stressed [data-tip]").last.locator("*").hover()
    expect(page.locator("#tip")).to_contain_text(SPELLED_OUT)
    assert page.locator("img").count() == 0
    assert not {"\x1b", "\u202e"} & set(page.inner_text("body"))


def test_an_episode_whose_trace_was_left_out_gives_its_command(visit, tmp_path, expect):
    page = visit(page_of(tmp_path, episodes("1111111111 " * 310)))
    page.select_option("[name=trace]", "left out")
    expect(page.locator("#matches")).to_have_text("1 to 10 of 100")
    page.locator("#rows a").first.click()
    expect(page.locator("#episode")).to_contain_text("This trace was left out")
    shown = seatrial(*page.locator("#episode .command code").inner_text().split()[1:], cwd=tmp_path)
    assert ": passed" in shown.stdout
