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
    quoted = SHOWN.replace("\\N", "\\\\N").replace("'", "\\'")
    assert quoted in browser.texts("#command")[0] and function in browser.texts(".stack .site b")
    assert quoted in browser.evaluate("document.title")
    assert browser.texts("img") == []
