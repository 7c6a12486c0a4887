"""The HTML page, in a real browser."""
import json
import re
import shutil

import pytest

from support import PROGRAMS, Workspace

TITLES = "#findings .title"
SITES = "#findings .toggle > .label"
OPEN = "#findings [aria-expanded=true] > .label"


def figures(browser):
    return {name: rest for name, *rest in browser.each("#figures div", "[...node.children].map(n => n.textContent)")}


def headline(browser):
    """Its text and tone. The tab's title must start with the same words."""
    text, = browser.texts("h1")
    assert browser.evaluate("document.title").startswith(text + " · ")
    return text, browser.evaluate("document.getElementById('verdict').classList[1]")


def assert_readable(browser, page):
    """Wide and light, then narrow and dark."""
    for looks in {}, {"width": 375, "scheme": "dark"}:
        browser.open(page, **looks)
        assert browser.accessibility_faults() == []
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
        browser.each(".contents", "node.remove()")  # any bytes at all
        assert not re.search(r"`|\b1 (blocks|findings|processes|sites)|\b1000 [kM]?B|undefined|NaN|\[object",
                             browser.evaluate("document.body.innerText"))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("shop"))
    program = work.build(shutil.copy(PROGRAMS / "report/shop.c", work.folder))
    work.bilge("gate", "--show-contents", "--gen-suppressions=lsan", "--output=out.html", program)
    return work / "out.html"


@pytest.fixture(scope="module")
def suite(tmp_path_factory, kinds, leak):
    """A dozen processes: one leak in five of them, a cycle, a bad free, and a leak in a system program."""
    work = Workspace(tmp_path_factory.mktemp("suite"))
    script = (f"for n in 1 2 3 4 5; do {kinds} tree $n; done; {kinds} ring; {kinds} twice; {kinds} give_up; "
              f"{kinds}; {kinds}; {leak} 900000; true")
    work.bilge("gate", "--skip=leak", "--output=out.html", "sh", "-c", script)
    return work / "out.html"


@pytest.mark.parametrize("flags, script, status, text, tone", [
    ("", "{kinds}", 0, "Gate passed", "passed"),
    ("", "{kinds}; perl -e 1", 0, "Gate passed", "passed"),
    ("", "{kinds} give_up; true", 0, "Gate passed", "passed"),
    ("", "{kinds} tree ring", 23, "Gate failed: 2 leaks", "failed"),
    ("", "{kinds} twice; true", 23, "Gate failed: 1 bad free", "failed"),
    ("", "{kinds} stream", 23, "Gate failed: 1 lost stream", "failed"),
    ("--strict", "{kinds} give_up; true", 23, "Gate failed: 1 leak cut short by exit", "failed"),
    ("", "{kinds}; exit 3", 3, "Gate failed: the command failed", "failed"),
    ("", "{kinds}; exit 125", 125, "Gate failed: the command failed", "failed"),
    ("", "{kinds} tree; kill -TERM $$", 143, "Gate failed: the command failed; 1 leak", "failed"),
    ("", "{kinds} tree doubt", 125, "Gate failed: 1 process not checked", "unsure"),
    ("--system --fail-on=killed", "sh -c 'kill -KILL $$'; true", 125, "Gate failed: 1 process not checked", "unsure"),
    ("", "/bin/true", 125, "Gate failed: none of your code was checked", "unsure")])
def test_the_headline_is_the_verdict(work, browser, kinds, flags, script, status, text, tone):
    work.bilge("gate", *flags.split(), "--output=out.html", "sh", "-c", script.format(kinds=kinds))
    browser.open(work / "out.html")
    assert headline(browser) == (text, tone)
    assert figures(browser)["Exit status"] == [str(status)]
    assert status == 0 or "0 B" not in browser.texts("#figures dd")
    assert status != 0 or browser.texts(".fails") == []


@pytest.mark.parametrize("words, status, text", [
    (["--fail-on=possible", "{assorted}", "possible"], 23, "Gate failed: 1 possible leak"),
    (["--fail-on=system", "--skip=leak", "sh", "-c", "{kinds}; {leak} 9"], 23,
     "Gate failed: 1 finding in system modules"),
    (["./absent"], 127, "Gate failed: the command failed"),
    (["/"], 126, "Gate failed: the command failed")])
def test_the_headline_of_a_rarer_failure(work, browser, kinds, leak, words, status, text):
    programs = {"kinds": kinds, "leak": leak, "assorted": work.build("report/assorted.c")}
    assert work.bilge("gate", "--output=out.html", *(word.format(**programs) for word in words)).status == status
    browser.open(work / "out.html")
    assert headline(browser)[0] == text


@pytest.mark.parametrize("kind, way", [("mappings", "dropped"), ("threads", "forget"), ("descriptors", "open_log")])
def test_the_headline_for_a_resource(work, browser, kind, way):
    result = work.bilge("gate", f"--fail-on={kind}", "--output=out.html", work.build(f"resources/{kind}.c"), way)
    browser.open(work / "out.html")
    text, tone = headline(browser)
    assert (result.status, tone) == (23, "failed") and f"bilge: {text.lower()}\n" in result.err
    assert kind[:-1] in text and kind[:-1] in browser.texts(".fails .title")[0]
    assert ("is /dev/null" in browser.texts(".evidence")[0]) == (kind == "descriptors")


def test_the_headline_and_standings_under_a_baseline(work, browser, kinds):
    def gate(*steps):
        work.bilge("gate", "--baseline=known", "--output=out.html", kinds, *steps)
        browser.open(work / "out.html")
        return *headline(browser), browser.each("#findings h3", "node.firstChild.data")

    work.bilge("gate", "--baseline=known", "--update-baseline", kinds, "tree")
    assert gate("tree") == ("Gate passed", "passed", ["In the baseline"])
    assert gate("tree", "ring") == ("Gate failed: 1 new leak", "failed", ["To fix", "In the baseline"])
    assert gate("tree", "tree") == ("Gate failed: 1 known leak has grown", "failed", ["To fix"])
    assert "the baseline has" in browser.texts(".reason")[0]


@pytest.mark.parametrize("script, text, tone", [
    ("{kinds}", "No leaks", "passed"),
    ("{kinds} tree; {kinds} twice; true", "2 findings to fix", "failed"),
    ("{kinds} give_up; true", "1 finding, none to fix", "plain"),
    ("{kinds}; exit 3", "No leaks; the command ended with status 3", "plain")])
def test_the_headline_without_a_verdict(work, browser, kinds, script, text, tone):
    work.bilge("run", "--output=out.html", "sh", "-c", script.format(kinds=kinds))
    browser.open(work / "out.html")
    assert headline(browser) == (text, tone) and "Exit status" not in figures(browser)


def test_the_verdict_shows_where_scripts_are_forbidden(browser, shop):
    browser.call("Emulation.setScriptExecutionDisabled", value=True)
    try:
        browser.open(shop)
        assert headline(browser) == ("Gate failed: 2 leaks, 1 lost stream", "failed") and not browser.texts(TITLES)
        assert "7,800 bytes in 350 blocks lost" in browser.texts("#parts")[0]
    finally:
        browser.call("Emulation.setScriptExecutionDisabled", value=False)


def test_a_finding_has_its_evidence_and_needs_no_other_file(browser, shop):
    browser.open(shop)
    assert len(browser.seen("Network.requestWillBeSent")) == 1
    assert figures(browser)["Lost in all"] == ["7.8 kB", "350 blocks"]
    assert "struct product *product = xmalloc(sizeof *product);" in browser.texts(".site pre")
    assert browser.texts(".pointer") == ["struct customer.last_order at offset 8", "struct order.customer at offset 8"]
    assert re.match(r"([0-9a-f]{2} ){8} .{8}\n", browser.texts(".contents")[0])
    assert "load_catalog" in browser.texts(".rule")[0]
    assert_readable(browser, shop)


def test_the_theme_follows_the_system_until_it_is_switched(browser, shop):
    def is_dark():
        return int(re.search(r"\d+", browser.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 50

    for scheme in "light", "dark":
        browser.open(shop, scheme=scheme)
        assert is_dark() == (scheme == "dark")
        browser.click(".theme")
        assert is_dark() == (scheme == "light")


def test_what_fails_is_named_totalled_and_can_be_shown_alone(browser, suite):
    browser.open(suite)
    assert browser.texts("#findings h3") == [
        "To fix 3 findings, 10.2 kB", "Only listed 1 finding, 70 B", "In system modules 1 finding, 900 kB"]
    assert browser.texts(".tag.fails") == ["Fails"] * 3 and figures(browser)["To fix"] == ["3", "10.2 kB"]
    browser.click("#standings button", "To fix")
    assert len(browser.texts(TITLES)) == 3 and browser.texts("#count") == ["3 of 5"]
    assert_readable(browser, suite)


def test_each_process_leads_to_its_findings(browser, suite):
    browser.open(suite)
    assert len(browser.texts("#processes tbody tr")) == 12
    assert browser.texts("#processes th")[-1] == "Lost from the heap"
    assert sorted(text[-6:] for text in browser.texts(".affected code") if "tree" in text) == [
        f"tree {n}" for n in range(1, 6)]
    browser.click("#processes a", "twice")
    assert browser.texts(TITLES) == ["Double free"]
    browser.click(".limits button")
    assert len(browser.texts(TITLES)) == 5


@pytest.mark.parametrize("width", [1200, 375])
def test_the_first_screen_and_the_first_tabs_reach_a_finding(browser, suite, width):
    browser.open(suite, width=width)
    assert browser.each(TITLES, "node.getBoundingClientRect().bottom < innerHeight")[0]
    browser.press(*["Tab"] * 10)
    assert browser.evaluate("document.activeElement.closest('.entry') !== null")
    assert browser.each("#flame button", "node.tabIndex").count(0) == 1


def test_the_flame_graph_keeps_programs_apart_and_leads_to_findings(browser, suite):
    browser.open(suite)
    assert browser.texts("#flame button")[:2] == ["kinds 10.2 kB", "main 10.2 kB"]
    browser.click("#callers .choices button", "Everything")
    assert {"leak 900 kB", "main 900 kB", "kinds 10.2 kB", "main 10.2 kB"} <= set(browser.texts("#flame button"))
    browser.click("#callers .choices button", "To fix")
    browser.click("#flame button", "main")
    assert len(browser.texts("#callers li")) == 2
    browser.press("ArrowDown", "ArrowRight", "Enter")
    found, = browser.texts("#callers li a")
    assert "a cycle" in found
    browser.click("#callers .limit")
    assert browser.texts(TITLES) == [found.split(": ", 1)[1]]


def test_a_link_opens_its_finding(browser, suite):
    browser.open(suite)
    link = browser.each(".system .number", "node.hash")[0]
    browser.open(suite, link, width=375)
    assert browser.texts(".target [aria-expanded=true] .title") == ["900,000 bytes in 1 block lost"]
    assert browser.each(".target .title", "node.getBoundingClientRect().bottom < innerHeight") == [True]


def test_the_view_outlasts_sorting_reloading_and_going_back(browser, suite):
    def view():
        return browser.each("#filter, #sort", "node.value"), browser.texts(TITLES), sorted(browser.texts(OPEN))

    browser.open(suite)
    browser.click(".listed .toggle")
    browser.click(".toggle", "Double free")
    _, titles, opened = view()
    browser.evaluate("document.getElementById('sort').focus()")
    browser.press("ArrowDown")
    by_bytes = view()
    assert by_bytes[0] == ["", "bytes"] and by_bytes[1] != titles and by_bytes[2] == opened
    browser.type("/link_new")
    filtered = view()
    assert filtered[0] == ["link_new", "bytes"] and len(filtered[1]) == 3
    browser.reload()
    assert view() == filtered
    browser.back()
    assert view() == by_bytes


def test_the_filter_sees_the_stacks_of_owned_blocks(browser, shop):
    browser.open(shop)
    browser.type("/STRDUP")
    assert browser.texts("#count") == ["2 of 3"]
    browser.type(" check_out")
    assert browser.texts("#count") == ["1 of 3"]
    browser.type("x")
    browser.click(".empty button")
    assert browser.texts("#count") == ["3 of 3"]


def test_lines_sort_as_numbers_and_sizes_round_to_the_next_unit(work, browser):
    work.bilge("run", "--output=out.html", work.build(shutil.copy(PROGRAMS / "page/lines.c", work.folder)))
    browser.open(work / "out.html", "#sort=place")
    assert browser.texts(SITES) == ["early lines.c:12", "late lines.c:100"]
    assert figures(browser)["Lost in all"] == ["1 MB", "2 blocks"]


def test_a_recursive_structure_makes_a_small_page(work, browser):
    work.bilge("run", "--output=out.html", work.build("page/tree.c"))
    assert (work / "out.html").stat().st_size < 100_000
    browser.open(work / "out.html")
    assert browser.texts("#flame button") == ["tree 320 kB", "main 320 kB", "parse 320 kB"]


def test_a_long_list_comes_in_parts_and_links_reach_its_end(work, browser):
    (work / "many.c").write_text(
        '#include "case.h"\nint main(void) {\n' + "USE(malloc(8));\n" * 300 + "return done(); }")
    work.bilge("run", "--output=out.html", "--output=out.json", work.build(work / "many.c", "-O0"))
    browser.open(work / "out.html")
    assert len(browser.texts(TITLES)) == 30 and browser.texts("#count") == ["300 of 300"]
    browser.click("#findings .card > .more")
    assert len(browser.texts(TITLES)) == 230
    browser.type("/many.c:29")
    assert browser.texts("#count") == ["11 of 300"]
    last = json.loads((work / "out.json").read_text())["findings"][-1]["fingerprint"]
    browser.open(work / "out.html", "#finding=" + last.replace(":", "-"))
    assert browser.texts(".target .number") == ["#300"]


def test_suppressed_blocks_are_listed_by_rule(work, browser, kinds):
    (work / "rules").write_text("leak:tree\nleak:never_used\n")
    work.bilge("gate", "--suppressions=rules", "--output=out.html", kinds, "tree")
    browser.open(work / "out.html")
    assert headline(browser) == ("Gate passed", "passed") and browser.texts(TITLES) == []
    rule, *amount = browser.texts("#suppressed td")
    assert "tree" in rule and amount == ["2", "2.02 kB"]


def test_a_comparison_shows_its_changes_and_filters_what_was_fixed(work, browser, kinds):
    work.bilge("run", "--output=old.bilge", kinds, "tree", "ring")
    work.bilge("run", "--output=new.bilge", kinds, "tree", "tree")
    work.bilge("report", "--compare=old.bilge", "--output=out.html", "new.bilge")
    assert_readable(browser, work / "out.html")
    assert browser.texts(".headline p") == ["Since the earlier record: 0 new, 1 larger, 0 smaller, 1 fixed."]
    assert figures(browser)["Lost in all"] == ["4.03 kB", "+1.92 kB from before"]
    assert figures(browser)["Findings"] == ["1", "−1 from before"]
    browser.type("/close_loop")
    assert browser.texts("#findings h3") == ["Fixed 1 finding, 96 B"]
    browser.type("x")
    assert browser.texts(TITLES) == []


def axes(browser):
    """Of each chart: the labels of its sizes, and of its times."""
    return browser.each(".plot", "['.level span', '.tick'].map(part => "
                                 "[...node.querySelectorAll(part)].map(label => label.textContent))")


def test_a_live_page_says_what_grows_how_fast_and_who_holds_it(work, browser, start, subjects):
    service = start("run", subjects / "service")
    for _ in range(3):
        assert work.bilge("inspect", "--output=out.html", service.pid).status == 0
        service.advance()
    assert_readable(browser, work / "out.html")
    assert min(browser.each(".plot span", "node.getBoundingClientRect().height")) >= 12
    assert headline(browser)[0] == "1 site still growing; 1 finding to fix"
    assert re.fullmatch(r"\+[\d.]+ [kM]B/(s|min)", figures(browser)["Growth"][0])
    assert {text.split()[0] for text in browser.texts(".growth summary .label")} == {"remember_client", "Lost"}
    assert len(browser.texts(".growth .rate")) == 2 and "forget_reply" in browser.texts(".growth .under")[0]
    assert "clients, a global in service.c" in browser.texts(".growth .chain li")

    (_, times), (_, same_times) = axes(browser)
    assert times == same_times
    assert any(re.fullmatch(r"remember_client.* \(blocks\)", name) for name in browser.texts(".legend span"))
    inks = browser.each(".plot .live, .plot .lost", "node.classList[0] + getComputedStyle(node).stroke")
    assert len(inks) == 4 and len(set(inks)) == 2
    latest = browser.texts(".legend b"), browser.texts(".when")
    browser.point_at(".plot", across=0.01)
    assert browser.texts(".legend b") != latest[0] and browser.texts(".when") != latest[1]


def test_a_collect_page_tells_its_amounts_apart(work, browser):
    (work / "churn.c").write_text('#include "case.h"\nint main(void) { churn(); return done(); }\n')
    program = work.build(work / "churn.c")
    result = work.report("collect", "--threshold=2M", "--output=out.html", program)
    assert_readable(browser, work / "out.html")
    assert re.match(r"[\d.]+ MB reclaimed; ", headline(browser)[0])
    assert re.search("spilled to disk|dropped|freed", figures(browser)["Reclaimed"][1])
    assert browser.each(".plot polyline", "node.points.length") == [len(result.process["collector"]["timeline"])] * 3
    assert not any("lost" in name for name in browser.texts(".legend span"))
    assert all(len(set(labels)) == len(labels) > 1 for chart in axes(browser) for labels in chart)


def test_a_live_collect_page_calls_the_resident_part_of_the_loss_a_part(work, browser):
    (work / "churn.c").write_text('#include "case.h"\nint main(void) { churn(); return done(); }\n')
    work.bilge("collect", "--threshold=2M", "--every=20ms", "--output=out.html", work.build(work / "churn.c"))
    page = (work / "out.html").read_text()
    assert '"lost blocks not yet reclaimed"' in page and '"lost blocks"' not in page


def test_the_page_answers_why_and_cycles(work, browser, start, subjects):
    def ask(running, *flags):
        assert work.bilge("inspect", "--output=out.html", *flags, running.pid).status == 0
        browser.open(work / "out.html")
        return "\n".join(browser.texts(".why, .cycles"))

    shared = start("run", subjects / "shapes", "shared")
    assert re.search(r"is reachable.*retains 5,000 bytes.*held byshared_twice\[0\], a global.*pointers to it",
                     ask(shared, f"--why={shared.address}"))
    assert headline(browser)[0].startswith(f"0x{shared.address} is reachable") and browser.accessibility_faults() == []
    assert ask(shared, "--why=1234") == "0x1234 is in no block that is in use" and ask(shared) == ""
    lost = start("run", subjects / "shapes", "lose")
    assert re.search(r"is lost.*a block of 777 B.*No pointer to it$", ask(lost, f"--why={lost.address}"))
    assert ask(lost, "--cycles") == "No reachable cycles"
    ring = start("run", subjects / "shapes", "cycle")
    assert re.search("a ring of 7 blocks.*after 7 pointers", ask(ring, "--cycles"))


def test_the_page_says_what_holds_a_dangling_pointer(work, browser):
    work.bilge("run", "--quarantine", "--output=out.html", work.build("api/quarantine.c"), "a_zombie_is_left_at_exit")
    browser.open(work / "out.html")
    assert "the_cache, a global in quarantine.c" in browser.texts(".chain li")


def test_the_page_claims_no_holders_for_a_heap_too_large_to_study_at_exit(work, browser):
    (work / "large.c").write_text(
        '#include "case.h"\nvoid *volatile held[1 << 19];\nint main(void) {\n'
        'while (access("out.html", F_OK)) usleep(10000);\nfor (int i = 0; i < 1 << 19; i++) held[i] = malloc(8); }')
    work.bilge("run", "--every=200ms", "--output=out.html", work.build(work / "large.c"))
    browser.open(work / "out.html")
    assert "paths are left out" in browser.texts(".caveat")[0]
    assert browser.texts(".largest summary") and not re.search("retains|Held by", browser.texts("#memory")[0])


def test_a_traced_finding_says_where_it_was_lost(work, browser):
    work.bilge("trace", "--output=out.html", work.build("trace/losses.c", "-O0"), "freed", "owners")
    browser.open(work / "out.html")
    assert re.search(r"Lost when its owner was freed.*struct config.path, in config_free",
                     "\n".join(browser.texts(".toggle .loss")))
    assert "config_free" in browser.texts(".story .site b")
    assert re.search(r"1 reference was never given back[^#]*adopt_badly", "#".join(browser.texts(".story .part")))


def test_resources_are_findings_and_sites_that_grow(work, browser, start):
    running = start("run", work.build("resources/grower.c", "-fno-optimize-sibling-calls"))
    work.bilge("inspect", running.pid)
    running.advance()
    work.bilge("inspect", "--output=out.html", running.pid)
    browser.open(work / "out.html")
    growth = "\n".join(browser.texts(".growth summary"))
    assert re.search(r"^\+10keep_connection.*\+10 descriptors, rising\+[\d,.]+/(s|min)$", growth, re.M)
    assert re.search(r"^\+2.62 MBcache_segment.*\+10 mappings", growth, re.M)
    assert any("thread" in row for row in browser.texts(".resources summary"))
    assert any("mappings" in title for title in browser.texts(TITLES))
