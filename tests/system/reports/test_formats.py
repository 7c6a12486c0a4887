"""Each format, read by the program that it is meant for."""
import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote_to_bytes
from xml.etree import ElementTree

import jsonschema
import pytest

from support import BILGE, PROGRAMS, SOURCE, Workspace
from support.browser import Browser

OUTPUTS = [f"--output=out.{extension}" for extension in ("txt", "json", "sarif", "xml", "html", "dot", "pb.gz")]
HOSTILE = '<img src=x onerror=alert(1)>"\'&amp;]]>{0}\\N\033[2J\n\u00e9' + os.fsdecode(b"\xff")
SHOWN = HOSTILE.replace("\033", "\\x1b").replace("\n", "\\x0a").replace(os.fsdecode(b"\xff"), "\\xff")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Every format of one run, whose sources lie in a repository with a build folder."""
    work = Workspace(tmp_path_factory.mktemp("shop"))
    for folder in ".git", "src", "build":
        (work / folder).mkdir()
    program = work.build(shutil.copy(PROGRAMS / "report/shop.c", work / "src"))
    build = Workspace(work / "build")
    build.bilge("run", *OUTPUTS, program)
    return build


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """The same, with awkward bytes in the names of the program, its source, a function and an argument."""
    work = Workspace(tmp_path_factory.mktemp("hostile"))
    program = work.build("report/shop.c", f"-fdebug-prefix-map={PROGRAMS}=/{HOSTILE.replace('=', '')}")
    image = program.read_bytes().replace(b"load_catalog", b'</script>"\xff\033')
    (work / HOSTILE).write_bytes(image)
    (work / HOSTILE).chmod(0o755)
    work.bilge("run", *OUTPUTS, work / HOSTILE, 1, 3, f"</script><!--{HOSTILE}")
    return work


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


def output_of(*command):
    return subprocess.check_output(command, text=True)


def closed(schema):
    """The schema, refusing fields that it does not name."""
    for definition in [schema, *schema["$defs"].values()]:
        if "properties" in definition and definition is not schema["$defs"]["branch"]:
            definition["unevaluatedProperties"] = False
    return schema


def test_json_follows_its_schema(work, shop, hostile):
    assorted = work.build("report/assorted.c")
    static = work.build("report/assorted.c", "-static", name="static")
    script = f"{assorted} secret; {assorted} possible; {assorted} twice; {static} secret; true"
    work.bilge("run", "--output=old.bilge", assorted, "many")
    work.bilge("collect", "--show-contents", "--output=new.bilge", "sh", "-c", script)
    work.bilge("report", "--show-contents", "--show-possible", "--compare=old.bilge", "--output=out.json", "new.bilge")
    validator = jsonschema.Draft202012Validator(closed(json.loads((SOURCE / "docs/report.schema.json").read_text())))
    validator.check_schema(validator.schema)
    for place in shop, hostile, work:
        report = json.loads((place / "out.json").read_text())
        validator.validate(report)
    assert report["fixed"] and report["summary"]["unchecked"] == 1
    del report["processes"][0]["collector"]
    assert not validator.is_valid(report)


def test_sarif_has_what_code_scanning_requires(shop):
    log = json.loads((shop / "out.sarif").read_text())
    run, = log["runs"]
    assert log["version"] == "2.1.0" and log["$schema"] and run["tool"]["driver"]["name"] == "bilge"
    rules = run["tool"]["driver"]["rules"]
    assert all(rule[part]["text"] for rule in rules for part in ("shortDescription", "fullDescription", "help"))
    assert [(result["ruleId"], result["level"]) for result in run["results"]] == [
        ("leak", "error"), ("cycle", "error"), ("unclosed", "error")]
    lines = (PROGRAMS / "report/shop.c").read_text().splitlines()
    for result in run["results"]:
        location = result["locations"][0]["physicalLocation"]
        assert rules[result["ruleIndex"]]["id"] == result["ruleId"] and result["message"]["text"]
        assert location["artifactLocation"]["uri"] == "src/shop.c"
        assert set(location["region"]) == {"startLine", "startColumn", "endLine", "endColumn"}
        assert re.search("xmalloc|fopen", lines[location["region"]["startLine"] - 1])
    assert len({result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]}) == 3


def test_bad_frees_in_one_function_keep_apart_and_span_their_lines(work):
    frees = ["\t  free(block); /* d\u00e9j\u00e0 */", "free(block);", " " * 8 + "free(block); // " + "long " * 50]
    text = ('#include "case.h"\nint main(int c, char **v) {\nvoid *volatile block = malloc(8);\nfree(block);\n'
            + "".join(f"if (c == {count})\n{line}\n" for count, line in enumerate(frees, 1)) + "}\n")

    def identities(source):
        (work / "frees.c").write_text(source)
        program = work.build(work / "frees.c", "-O0")
        work.bilge("run", "--output=r.bilge", "sh", "-c", f"{program}; {program} 2; {program} 2 3")
        work.bilge("report", "--output=r.sarif", "--output=r.xml", "r.bilge")
        results = json.loads((work / "r.sarif").read_text())["runs"][0]["results"]
        assert [each["locations"][0]["physicalLocation"]["region"]["endColumn"] for each in results] == [
            len(line) + 1 for line in frees]
        return ({each["partialFingerprints"]["primaryLocationLineHash"] for each in results},
                {case.get("name") for case in ElementTree.parse(work / "r.xml").findall(".//testcase[failure]")})

    fingerprints, names = identities(text)
    assert len(fingerprints) == len(names) == 3 and identities("\n\n" + text) == (fingerprints, names)


def test_junit_counts_its_failures(shop):
    path = shop / "out.xml"
    assert output_of("xmllint", "--xpath", "concat(count(//failure), //testsuite/@failures)", path).strip() == "33"
    assert output_of("xmllint", "--xpath", "count(//testcase) = //testsuite/@tests", path).strip() == "true"
    assert "load_catalog" in output_of("xmllint", "--xpath", "string(//failure)", path)


def test_a_long_junit_summary_needs_no_more_memory_than_text(work):
    (work / "rules").write_text("".join(f"leak:function_{number}\n" for number in range(3000)))

    def peak_kilobytes(output):
        child = work.start(BILGE, "run", "--suppressions=rules", "--unused-suppressions", f"--output={output}", "true")
        return os.wait4(child.pid, 0)[2].ru_maxrss

    assert peak_kilobytes("out.xml") < peak_kilobytes("out.txt") + 50_000
    assert (work / "out.xml").read_text().count("unused suppression") == 3000


def drawn_texts(path):
    return [node.text for node in ElementTree.fromstring(output_of("dot", "-Tsvg", path)).findall(".//{*}text")]


def test_dot_draws_the_loop(shop):
    assert {"struct order.customer at offset 8", "struct customer.last_order at offset 8"} <= set(
        drawn_texts(shop / "out.dot"))


def test_pprof_shows_the_totals(shop):
    top = output_of("go", "tool", "pprof", "-top", "-unit=B", shop / "out.pb.gz")
    assert "of 7800B total" in top
    assert re.search(r"4900B +62.82% +load_catalog", top) and re.search(r" 800B +10.26% +order_new \(inline\)", top)
    cycles = output_of("go", "tool", "pprof", "-top", "-inuse_objects", "-tagfocus=kind=cycle", shop / "out.pb.gz")
    assert "accounting for 100, 28.57% of 350 total" in cycles


def test_the_page_works_offline_and_by_keyboard(shop, browser):
    browser.open(shop / "out.html")
    assert [each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")
            if not each["request"]["url"].startswith("data:")] == [(shop / "out.html").as_uri()]
    assert browser.texts("#tiles dd")[:2] == ["7.8 kB", "350"]
    assert "load_catalog  4.9 kB" in browser.texts("#flame button")
    assert len(browser.texts("#findings details")) == 3
    assert "struct order.customer at offset 8" in browser.texts("svg.loop text")

    browser.evaluate("document.getElementById('sort').focus()")
    browser.type("s")
    assert browser.texts("#findings summary code") == sorted(browser.texts("#findings summary code"))
    assert browser.texts("#findings summary .quiet") != ["#1", "#2", "#3"]
    browser.type("/CHECK_out")
    title, = browser.texts("#findings .title")
    assert "50 cycles" in title and browser.texts("#count") == ["1 of 3"]

    browser.evaluate("[...document.querySelectorAll('#flame button')].find(b => /check_out/.test(b.title)).focus()")
    browser.type("\r")
    assert not any("load_catalog" in text for text in browser.texts("#flame button"))


def test_the_page_is_light_or_dark(shop, browser):
    browser.open(shop / "out.html")
    reds = []
    for scheme in "light", "dark":
        browser.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        reds.append(int(re.search(r"\d+", browser.evaluate("getComputedStyle(document.body).backgroundColor"))[0]))
    assert reds[0] > 200 and reds[1] < 50


def test_the_page_plots_growth_and_says_who_holds_it(work, browser, start, subjects):
    service = start("run", subjects / "service")
    for _ in range(3):
        assert work.bilge("inspect", "--output=out.html", service.pid).status == 0
        service.advance()
    browser.open(work / "out.html")
    points = browser.evaluate("[...document.querySelectorAll('#live figure')].map(figure => "
                              "[...figure.querySelectorAll('polyline')].map(line => line.points.length))")
    assert points == [[3] * 7, [3]]
    assert "held by `clients`, a global in service.c" in browser.texts("#live .fails li")


def test_the_page_answers_why_and_cycles(work, browser, start, subjects):
    def ask(running, *flags):
        assert work.bilge("inspect", "--output=out.html", *flags, running.pid).status == 0
        browser.open(work / "out.html")
        return "\n".join(browser.texts(".why, .cycles"))

    shared = start("run", subjects / "shapes", "shared")
    assert re.search(r"is reachable.*retains 5,000 bytes.*held by `shared_twice\[0\]`.*pointers to it",
                     ask(shared, f"--why={shared.address}"))
    assert ask(shared, "--why=1234") == "0x1234 is in no block that is in use" and ask(shared) == ""
    lost = start("run", subjects / "shapes", "lose")
    assert re.search(r"is lost, in a block of 777 B[^`]*no pointer to it$", ask(lost, f"--why={lost.address}"))
    assert ask(lost, "--cycles") == "No reachable cycles"
    ring = start("run", subjects / "shapes", "cycle")
    assert re.search("a ring of 7 blocks.*after 7 pointers", ask(ring, "--cycles"))


def test_the_page_says_what_holds_a_dangling_pointer(work, browser):
    work.bilge("run", "--quarantine", "--output=out.html", work.build("api/quarantine.c"), "a_zombie_is_left_at_exit")
    browser.open(work / "out.html")
    assert "held by `the_cache`, a global in quarantine.c" in browser.texts("#notices li")


def test_the_page_claims_no_holders_for_a_heap_too_large_to_study_at_exit(work, browser):
    (work / "large.c").write_text(
        '#include "case.h"\nvoid *volatile held[1 << 19];\nint main(void) {\n'
        'while (access("out.html", F_OK)) usleep(10000);\nfor (int i = 0; i < 1 << 19; i++) held[i] = malloc(8); }')
    work.bilge("run", "--every=200ms", "--output=out.html", work.build(work / "large.c"))
    browser.open(work / "out.html")
    assert "paths are left out" in browser.texts("#live p")[0]
    assert browser.texts("#live .title") and not any("retained" in title for title in browser.texts("#live .title"))


def test_the_page_lists_what_was_fixed(work, browser, kinds):
    work.bilge("run", "--output=old.bilge", kinds, "tree", "ring")
    work.bilge("run", "--output=new.bilge", kinds, "tree")
    work.bilge("report", "--compare=old.bilge", "--output=out.html", "new.bilge")
    browser.open(work / "out.html")
    title, = browser.texts("#fixed .title")
    assert "96 bytes in 2 blocks lost in a cycle" in title and len(browser.texts("#findings details")) == 1
    assert "ring" in browser.texts("#fixed .trace b") and "tree" not in browser.texts("#fixed .trace b")


def test_the_page_plots_the_heap_under_collect(work, browser):
    (work / "churn.c").write_text('#include "case.h"\nint main(void) { churn(); return done(); }\n')
    result = work.report("collect", "--threshold=2M", "--output=out.html", work.build(work / "churn.c"))
    browser.open(work / "out.html")
    points = browser.evaluate("[...document.querySelectorAll('.chart polyline')].map(line => line.points.length)")
    assert points == [len(result.process["collector"]["timeline"])] * 3 and points[0] > 1


def test_any_bytes_stay_text(hostile, browser):
    function = '</script>"\\xff\\x1b'
    text = (hostile / "out.txt").read_text()
    assert function in text and "\033" not in text

    process, = json.loads((hostile / "out.json").read_text())["processes"]
    assert process["command"][3] == "</script><!--" + HOSTILE.replace(os.fsdecode(b"\xff"), "\\xff")

    result = json.loads((hostile / "out.sarif").read_text())["runs"][0]["results"][0]
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"file://[\w%/.-]+", uri) and os.fsencode(HOSTILE.replace("=", "")) in unquote_to_bytes(uri)

    assert function in output_of("xmllint", "--xpath", "string(//failure)", hostile / "out.xml")
    assert any(function in text and SHOWN.replace("=", "") in text for text in drawn_texts(hostile / "out.dot"))
    assert function in output_of("go", "tool", "pprof", "-raw", hostile / "out.pb.gz")

    browser.open(hostile / "out.html")
    assert SHOWN in browser.texts("#command")[0] and function in browser.texts(".trace .site b")
    assert browser.texts("img") == []
