"""The HTML report in Chromium, and in Firefox if it is installed.

Every test also fails on a request, a console message or a dialog.
"""

import shutil

import pytest
from support.harness import copy_of_shop, seatrial
from support.made_up import episode, episodes, stored
from support.pages import HOSTILE, SPELLED_OUT, explained_episodes, hostile_episodes

from seatrial.metrics.catalog import METRICS
from seatrial.report.dictionary import STATISTICS

pytestmark = pytest.mark.slow

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
}

# A stock Firefox can't be told to emulate a colour scheme, print, touch, or a lack of scripts.
chromium_only = pytest.mark.parametrize("browser", ["chromium"], indirect=True)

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

# The tables and cards that are wider than their place.
CUT_OFF = """() => [...document.querySelectorAll(".scroll:not(:has(.heat)), .card")]
  .filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.innerText.slice(0, 60))"""


@pytest.fixture(scope="module")
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(playwright, request):
    if request.param == "chromium":
        launched = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
    elif firefox := shutil.which("firefox-esr"):
        launched = playwright.firefox.launch(
            channel="moz-firefox", executable_path=firefox, firefox_user_prefs=FIREFOX_OFFLINE
        )
    else:
        pytest.skip("firefox-esr isn't installed")
    yield launched
    launched.close()


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    return expect


@pytest.fixture
def visit(browser):
    complaints, pages = [], []

    def visit(file, fragment="", **options):
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("request", lambda request: request.url == file.as_uri() or complaints.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(str(what)))
        page.goto(file.as_uri() + fragment)
        if options.get("java_script_enabled", True):
            page.wait_for_selector("#matches:not(:empty)")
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


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return page_of(tmp_path_factory.mktemp("hostile"), hostile_episodes())


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    long = episode("long", answer="a" * 9000 + " needle")
    return page_of(tmp_path_factory.mktemp("explained"), [*explained_episodes(), long])


@pytest.fixture(scope="module")
def comparison(shop):
    folder = shop.parent.parent
    flags = "--agent", "careful", "--agent", "hasty", "--output", "compared.html"
    assert seatrial("compare", "run", "run", *flags, cwd=folder).returncode == 0
    return folder / "compared.html"


@pytest.fixture(scope="module")
def hunt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hunt")
    flags = "--agent", "hasty", "--budget", 40, "--out", "hunt"
    assert seatrial("hunt", copy_of_shop(folder), *flags, cwd=folder).returncode == 1
    return folder / "hunt" / "report.html"


def test_the_address_holds_the_filters_the_search_and_the_page(visit, shop, expect):
    page = visit(shop)
    matches = page.locator("#matches")
    page.select_option("[name=agent]", "hasty")
    page.locator("[name=search]").press_sequentially("gateway timeout")
    page.click("#next")
    page.click("nav a[href='#stress']")
    expect(page.locator("#stress")).to_be_in_viewport()
    page.reload()
    for each in (page, visit(shop, "#" + page.evaluate("location.hash.slice(1)"))):
        expect(each.locator("#matches")).to_have_text("11 to 20 of 60")
        expect(each.locator("[name=search]")).to_have_value("gateway timeout")
    for earlier in ("11 to 20 of 60", "1 to 10 of 60", "1 to 10 of 180", "1 to 10 of 360"):
        page.evaluate("new Promise((done) => (addEventListener('popstate', () => done()), history.back()))")
        expect(matches).to_have_text(earlier)
    expect(page.locator("[name=agent]")).to_have_value("")


def test_an_address_that_names_what_the_run_lacks_says_so(visit, shop, expect):
    page = visit(shop, "#episode=nobody/nothing/0&outcome=misreported&page=99")
    expect(page.locator("#episode")).to_contain_text("This report has no such episode.")
    expect(page.locator("#episode .command")).to_have_count(0)
    expect(page.locator("#matches")).to_have_text("No episode matches.")


def test_focus_returns_to_the_row(visit, shop, expect):
    page = visit(shop, "#episodes&agent=hasty&page=3")
    row = page.locator("#rows a").nth(6)
    for go_back in (lambda: page.click("a.back"), lambda: page.evaluate("history.back()")):
        row.click()
        expect(page.locator("#episode")).to_be_focused()
        go_back()
        expect(row).to_be_focused()
        expect(row).to_be_in_viewport()
        expect(page.locator("#matches")).to_have_text("21 to 30 of 180")


def test_a_cards_outcome_leads_to_as_many_episodes(visit, shop, expect):
    page = visit(shop)
    page.locator("#agent-1 .done a").click()
    expect(page.locator("#matches")).to_have_text("1 to 10 of 120")


@pytest.mark.parametrize(
    ("word", "found"), [("baseline", "1 to 2 of 2"), ("plan lost", "1 to 1 of 1"), ("zebra", "No"), ("needle", "No")]
)
def test_a_search_counts_only_an_episodes_own_words(visit, explained, expect, word, found):
    """Not its twin's id, nor a tool's description. The needle is in the part of an answer that was cut."""
    page = visit(explained, f"#episodes&search={word}")
    expect(page.locator("#matches")).to_contain_text(found)
    expect(page.locator("#unsearched")).to_be_visible(visible=word != "baseline")


def test_an_episode_shows_its_requests_its_diffs_and_its_conversation(visit, explained, expect):
    page = visit(explained, "#episode=a/t/lost/0")
    expect(page.locator(".common > summary")).to_have_text("Both make the same first 4 calls")
    expect(page.locator(".common .step").first).to_be_hidden()
    pay, close = page.locator(".timeline > .step > .own").all()
    expect(pay.locator(".request .told")).to_contain_text("The tool saw504 Gateway Timeout")
    expect(pay.locator("ins")).to_have_text(['+{"cents":500}'] * 2)
    expect(close.locator("del, ins")).to_have_text(['\u2212{"state":"open"}', '+{"state":"closed"}'])
    page.click(".conversation > summary")
    expect(page.locator("div.passage .value")).to_have_text(["You refund orders.", "Refund A1", "Plan lost"])
    expect(page.locator("#episode .where")).to_contain_text("Run it in the folder that holds run")


def test_a_regression_leads_to_the_same_episode_in_both_runs(visit, comparison, expect):
    page = visit(comparison)
    page.get_by_text("See it before and after").first.click()
    expect(page.locator("#episode .top h4")).to_contain_text(["This episode harmed", "In the earlier run done"])
    page.get_by_role("button", name="its clean twin").click()
    expect(page.locator("#episode .top .twin")).to_contain_text("Its clean twin")


def test_filters_and_search_narrow_the_list(visit, shop, expect):
    page = visit(shop)
    matches = page.locator("#matches")
    expect(matches).to_have_text("1 to 10 of 360")
    page.select_option("[name=agent]", "hasty")
    page.select_option("[name=outcome]", "harmed")
    expect(matches).to_have_text("1 to 10 of 60")
    page.fill("[name=search]", "REFUND-a2 gateway")  # a task, and a word that only a trace has
    page.click("#next")
    expect(matches).to_have_text("11 to 20 of 20")
    page.select_option("[name=task]", "refund-A1")
    expect(matches).to_have_text("No episode matches.")
    page.click("#clear")
    page.select_option("[name=tool]", "list_refunds")
    page.select_option("[name=condition]", "lost-reply")
    expect(matches).to_have_text("1 to 10 of 60")  # careful looks before it tries again
    page.select_option("[name=result]", "failed")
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
    expect(lost.locator(".true")).to_contain_text('200 {"refund_id":1}changed 1 record')
    told, true, twin = (lost.locator(part).bounding_box()["x"] for part in (".told", ".true", ".twin"))
    assert told < true < twin
    expect(repeated.locator(".own")).to_contain_text("changed the state againrefunds/2 added")
    expect(repeated.locator(".found")).to_contain_text("duplicate_write (high)")
    expect(repeated.locator(".twin")).to_have_text("No such call here.")
    expect(lookup.locator(".twin")).to_have_count(0)
    expect(page.locator(".parting")).to_have_text("They part at step 2.")
    expect(closed.locator(".twin")).to_have_text("3The same call and reply.")
    expect(page.locator("#episode")).to_be_in_viewport()


def test_definitions_and_episodes_open_by_keyboard_and_by_mouse(visit, shop, expect):
    page = visit(shop)
    tip = page.locator("#tip")
    page.focus("#theme")
    page.keyboard.press("Tab")
    expect(tip).to_contain_text(STATISTICS["presets"])
    page.keyboard.press("Escape")
    expect(tip).to_be_hidden()
    page.locator("#stress [data-term=retention]").first.hover()
    expect(tip).to_contain_text(f"Denominator: {METRICS['retention'].over}.")

    page.focus("[name=search]")
    page.keyboard.type("careful/refund-A3/flaky/19")
    for _ in range(12):
        page.keyboard.press("Tab")
        if page.locator("#rows a:focus").count():
            break
    page.keyboard.press("Enter")
    expect(page.locator("#episode")).to_be_focused()
    expect(page.locator("#episode h3")).to_have_text("careful, on task refund-A3")


@chromium_only
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_is_readable_in_both_schemes_and_the_switch_swaps_them(visit, shop, scheme):
    page = visit(shop, color_scheme=scheme)
    backgrounds = []
    for _ in range(2):
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
        backgrounds.append(page.evaluate("getComputedStyle(document.documentElement).colorScheme"))
        page.click("#theme")
    assert backgrounds == [scheme, {"light": "dark", "dark": "light"}[scheme]]


def test_the_theme_is_remembered(visit, shop, expect):
    page = visit(shop)
    page.click("#theme")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


@pytest.mark.parametrize("name", ["shop", "hostile", "comparison", "hunt"])
def test_a_phone_scrolls_nothing_sideways_but_a_heat_map(visit, request, name):
    page = visit(request.getfixturevalue(name), viewport={"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    assert page.evaluate(CUT_OFF) == []


@chromium_only
def test_a_tap_defines_a_term(visit, shop, expect):
    page = visit(shop, viewport={"width": 360, "height": 700}, has_touch=True)
    page.locator("#stress a.term").first.tap()
    expect(page.locator("#tip")).to_be_in_viewport()


@chromium_only
def test_print_is_light_and_has_the_definitions(visit, shop, expect):
    page = visit(shop, color_scheme="dark")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("#def-retention")).to_be_visible()
    expect(page.locator("nav")).to_be_hidden()
    assert page.evaluate("getComputedStyle(document.documentElement).colorScheme") == "light"


@chromium_only
def test_all_but_the_episodes_can_be_read_without_scripts(visit, shop, expect):
    page = visit(shop, java_script_enabled=False)
    for part in (".fix .told", ".chart", "table.heat", "#no-browser"):
        expect(page.locator(part).first).to_be_visible()


def test_hostile_text_stays_text(visit, hostile, expect):
    page = visit(hostile)
    page.select_option("[name=finding]", HOSTILE)
    expect(page.locator("#matches")).to_have_text("1 to 4 of 4")
    page.locator("#rows a").last.click()
    expect(page.locator("#episode h3")).to_have_text(f"{SPELLED_OUT}, on task {SPELLED_OUT}1")
    expect(page.locator("#episode .own .told")).to_contain_text(SPELLED_OUT)
    page.click(".conversation > summary")
    expect(page.locator(".passage.user")).to_contain_text(SPELLED_OUT)
    page.reload()
    expect(page.locator("[name=finding]")).to_have_value(HOSTILE)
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
    page.fill("[name=search]", "finished")
    expect(page.locator("#matches")).to_have_text("No episode matches.")
    expect(page.locator("#unsearched")).to_contain_text("Not searched: the traces of 100 episodes")
