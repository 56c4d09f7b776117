"""The page of `tilesaw serve`, in headless Chromium."""

import json
import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from online import DAY, HOUR, MINUTE, SECOND, at, event, logged, now, opened
from project import TOTAL
from server import KEYS, PATIENCE, READ_KEY, WRITE_KEY, Server

WINDOWS = "{input_column: amount, operation: sum, name: total, windows: [7d, lifetime, {length: 1d, count: 3}]}"
DERIVED = """services:
  default: {views: [v], request: {price: bigint}, derived: {share: price / v__total_7d}}
  all: {views: [v]}
"""
MARKUP = "<img src=x onerror=alert(1)></script><svg onload=alert(2)>\"'&amp;"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(browser):
    """No script may fail or open a dialog, and nothing may break the page's policy or leave its server."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(PATIENCE * 1000)
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda entry: "Failed to load" in entry.text or faults.append(entry.text))
        tab.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield tab
    assert faults == []


@pytest.fixture
def server(project):
    """Key 1 has 1 and 10 in history, nine times 100 in the stream's first hour, and then 1000."""
    history = [event(at("12:00", -9)), event(at("12:00", -2), 10)]
    with opened(project, *history, aggregations=[WINDOWS], rest=DERIVED) as store:
        store.ingest("events", [event(at("00:10") + i * MINUTE, 100) for i in range(9)] + [event("02:00", 1000)])
    with Server(project) as running:
        yield running


def look_up(page, time=None, **inputs):
    for name, text in inputs.items():
        page.locator("#inputs").get_by_label(name).fill(str(text))
    page.locator("#at").fill(time.isoformat() if time else "")
    page.get_by_role("button", name="Look up").click()


def choose(page, feature):
    page.locator("#features").get_by_text(feature, exact=True).click()
    expect(page.locator("h3").first).to_contain_text(feature)


def box(locator):
    found = locator.bounding_box()
    return found["x"], found["x"] + found["width"]


def test_it_lists_services_and_features(page, server):
    page.goto(server.url)
    expect(page.locator("#features .name")).to_have_text(["v__total_7d", TOTAL, "v__total_1d_x3", "share"])
    expect(page.locator("#features small")).to_have_text(
        [
            "bigint · sum · 7d sawtooth, hop 1h",
            "bigint · sum · lifetime sawtooth, hop 1h",
            "bigint[] · sum · 3 × 1d sawtooth, hop 1h",
            "double · derived",
        ]
    )
    page.get_by_label("Service").select_option("all")
    expect(page.locator("#inputs label")).to_have_text(["userbigint"])
    page.get_by_label("Filter").fill("D")
    expect(page.locator("#features .name:visible")).to_have_text(["v__total_7d", "v__total_1d_x3"])


def test_freshness_and_compaction_follow_the_server(page, project):
    with logged(project) as store, Server(project) as server:
        page.goto(server.url)
        cells = page.locator("#sources td")
        expect(cells).to_have_text(["none", "never", "none", "none"])
        store.ingest("events", [event(now() - 3 * HOUR - 5 * SECOND)])
        cutoff = store.compact(now() - DAY - 2 * HOUR, horizon="1h")["events"]
        expect(cells.nth(0)).to_contain_text("3h")
        expect(cells.nth(1)).to_contain_text("s ago")
        expect(cells.nth(2)).to_contain_text(f"{cutoff:%Y-%m-%d %H:%M:%S}")
        expect(cells.nth(3)).to_contain_text(f"{cutoff + HOUR:%Y-%m-%d %H:%M:%S}")
        expect(page.locator("#sources")).to_contain_text("compaction overdue")
    expect(page.locator("#outage")).to_contain_text("stale")


def test_it_draws_a_key_s_window_and_tiles_to_scale(page, server):
    page.goto(server.url)
    look_up(page, at("03:00"), user=1, price=191)
    expect(page.locator("#features .value")).to_have_text(["1910", "1911", "[null, 10, 1900]", "0.1"])
    expect(page.locator(".result")).to_have_text("1910")
    expect(page.locator("summary strong")).to_have_text("[2024-03-03 03:00:00, 2024-03-10 03:00:00)")
    expect(page.locator(".parts .value")).to_have_text(["10", "900", "1000"])

    left, right = box(page.locator("figure g.window rect").first)

    def place(time):
        return pytest.approx(right - (at("03:00") - time) / (7 * DAY) * (right - left), abs=2)

    assert box(page.locator("figure .compaction rect").first) == (place(at("00:00", -5)), place(at("00:00")))
    assert box(page.locator("figure .cutoff line").first)[0] == place(at("00:00"))
    # The stream's three hours are small in a week, so they are drawn again, closer.
    start, end = box(page.locator("figure .tile.stream rect").nth(1))
    assert end - start > (right - left) / 2
    assert sum(box(page.locator("figure circle").nth(1))) / 2 == pytest.approx(end, abs=2)


def test_series_lifetimes_and_derived_features(page, server):
    page.goto(server.url)
    look_up(page, at("03:00"), user=1, price=191)
    choose(page, "v__total_1d_x3")
    expect(page.locator(".contents code")).to_have_text(["null", "10", "1900"])
    choose(page, TOTAL)
    expect(page.locator(".parts tr").first).to_contain_text("(the beginning, 2024-03-10 00:00:00)11")
    choose(page, "share")
    expect(page.locator(".result")).to_have_text(["0.1", "1910"])
    expect(page.locator("#explanation")).to_contain_text("price / v__total_7d")
    expect(page.locator("figure svg")).to_have_count(1)


def test_an_unavailable_value_and_a_mistake_say_why(page, server):
    page.goto(server.url)
    look_up(page, at("03:00", -1), user=1)
    expect(page.locator("#features .value")).to_have_text(["unavailable"] * 4)
    expect(page.locator("#explanation .problem")).to_contain_text("the cutoff is 2024-03-10T00:00:00Z")
    look_up(page, user=MARKUP)
    expect(page.locator("#mistake")).to_contain_text("<img src=x")
    expect(page.locator("#features .value")).to_have_text([""] * 4)


def test_large_integers_keep_every_digit(page, project):
    key = 2**53 + 1
    with logged(project) as store:
        store.ingest("events", [event("01:00", 2**62 + 1, key), event("01:00", 5, key - 1)])
    with Server(project) as server:
        page.goto(server.url)
        look_up(page, user=key)
        expect(page.locator("#features .value, .result, .parts .value")).to_have_text([str(2**62 + 1)] * 3)
        expect(page.locator("dl")).to_contain_text(f"user = {key}")


def test_a_list_is_typed_as_json(page, project):
    rest = "services: {default: {views: [v], request: {ids: 'bigint[]'}, derived: {second: 'ids[2]'}}}"
    logged(project, rest=rest).close()
    with Server(project) as server:
        page.goto(server.url)
        look_up(page, user=1, ids='[1], "user": [2')
        expect(page.locator("#mistake")).to_have_text("ids must be JSON")
        look_up(page, ids=f"[1, {2**53 + 1}]")
        choose(page, "second")
        expect(page.locator(".result")).to_have_text(str(2**53 + 1))


def test_users_text_stays_text(page, project):
    hidden = "\u202e\x1b"
    service, key = f"{MARKUP}/?#", "__proto__"
    view = {"source": MARKUP, "keys": [key], "where": f"note <> $${MARKUP}$$"}
    view["aggregations"] = [{"input_column": "note", "operation": "last", "bucket": "note", "name": MARKUP}]
    definitions = {
        "sources": {MARKUP: {"timestamp": "ts", "columns": {key: "varchar", "ts": "timestamptz", "note": "varchar"}}},
        "views": {MARKUP: view},
        "services": {service: {"views": [MARKUP], "derived": {f"{MARKUP}!": f"$${MARKUP}$$"}}},
    }
    project.write("features.yaml", json.dumps(definitions))
    with project.open() as store:
        store.ingest(MARKUP, [{key: MARKUP, "ts": at("01:00") + i * SECOND, "note": MARKUP + hidden} for i in range(9)])
    with Server(project) as server:
        page.goto(server.url)
        look_up(page, **{key: MARKUP})
        note = json.dumps(MARKUP + hidden)
        expect(page.locator(".result")).to_have_text(f"{{{note}: {note}}}")
        expect(page.locator("#features .value").first).to_have_text(f"{{{note}: {note}}}")
        expect(page.locator(".parts .value").last).to_have_text(f"{note} in bucket {note}")
        expect(page.locator("figure circle title").last).to_contain_text(note)
        expect(page.locator("dl")).to_contain_text(f"{key} = {json.dumps(MARKUP)}")
        for place in ("#sources th", "#service", "h3", "dl"):
            expect(page.locator(place)).to_contain_text(MARKUP)
        assert page.locator("img, [onerror], [onload], body script").count() == 0
        choose(page, f"{MARKUP}!")
        expect(page.locator("dl code")).to_have_text(f"$${MARKUP}$$")


def test_the_policy_refuses_text_as_markup(browser, server):
    with browser.new_context() as context:
        page = context.new_page()
        policy = page.goto(server.url).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        attempt = "() => { try { document.body.innerHTML = '<b>'; } catch (error) { return error.name; } }"
        assert page.evaluate(attempt) == "TypeError"


def test_it_asks_for_a_read_key_and_stores_it_nowhere(page, project):
    with logged(project) as store:
        store.ingest("events", [event("01:00", 5)])
    with Server(project, env=KEYS) as server:
        page.goto(server.url)
        for key, refusal in [("x" * 20, "valid API key"), (WRITE_KEY, "needs a read key")]:
            page.get_by_label("API key").fill(key)
            page.get_by_role("button", name="Open").click()
            expect(page.locator("#refusal")).to_contain_text(refusal)
        assert TOTAL not in page.content()
        page.get_by_label("API key").fill(READ_KEY)
        page.get_by_role("button", name="Open").click()
        look_up(page, user=1)
        expect(page.locator(".result")).to_have_text("5")
        assert page.evaluate("[localStorage.length, sessionStorage.length, document.cookie]") == [0, 0, ""]
        assert page.url == server.url + "/"


def test_the_page_obeys_the_server_s_access_rules(server):
    for path in ("/", "/page/page_main.js", "/page/page_style.css"):
        assert server.get(path).status == 200
        server.get(path, Host="other.test").refuses(403)
        server.get(path, Sec_Fetch_Site="cross-site").refuses(403)
    for path in ("/page", "/page/", "/page/../features.yaml"):
        server.get(path).refuses(404)


def test_run_has_the_page_too(page, project):
    with Server(project, command="run") as server:
        page.goto(server.url)
        look_up(page, user=1)
        expect(page.locator(".result")).to_have_text("1001.5")


def test_it_fits_a_phone_and_follows_the_colour_scheme(page, server):
    page.goto(server.url)
    look_up(page, at("03:00"), user=1)
    expect(page.locator("figure svg")).to_be_visible()
    page.set_viewport_size({"width": 380, "height": 800})
    expect(page.locator("figure svg")).to_have_attribute("viewBox", re.compile(r"0 0 3\d\d "))
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    for scheme, background in [("light", "rgb(244, 245, 248)"), ("dark", "rgb(15, 18, 24)")]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", background)
