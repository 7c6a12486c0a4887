"""The commands of the manual's pages, run as they are written. test_recipes.py has those of ci.md."""
import re
import shutil

import pytest

from support import BUILD, ENVIRONMENT, LIBRARY, SOURCE

ENV = {"PATH": f"{BUILD}:{ENVIRONMENT['PATH']}", "LD_LIBRARY_PATH": str(LIBRARY.parent)}
PAGES = sorted([*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")])


def run_page(work, name):
    """Runs each indented command, and returns all that they print."""
    commands = re.findall(r"^    ((?:bilge|dot|go|jq) .*|BILGE_OPTIONS=.*)", (SOURCE / "docs" / name).read_text(), re.M)
    assert commands
    results = {command: work.execute("sh", "-c", command, env=ENV) for command in commands}
    assert not {command: result for command, result in results.items() if result.status != 0}
    return "".join(result.out + result.err for result in results.values())


@pytest.fixture
def shop(work):
    return work.build("report/shop.c")


def test_reports(work, shop):
    work.bilge("run", "--output=after.bilge", "--output=shard-1.bilge", shop, 60)
    printed = run_page(work, "reports.md")
    headlines = re.findall(r"^    (#\d .*)", (SOURCE / "docs/reports.md").read_text(), re.M)
    assert headlines and all(line in printed for line in headlines)
    assert (work / "leaks.html").exists() and (work / "all.bilge").exists()


def test_formats(work, shop):
    work.bilge("run", *(f"--output=leaks.{extension}" for extension in ("dot", "pb.gz", "json")), shop)
    printed = run_page(work, "formats.md")
    assert re.search(r"% +check_out", printed) and "shop.c:33: " in printed
    assert "load_catalog" in (work / "leaks.svg").read_text()


def test_options(work, shop):
    shutil.copy(shop, work / "server")
    run_page(work, "options.md")
    assert "load_catalog" in (work / "a:b.json").read_text()


def test_reclaiming(work, shop):
    shutil.copy(shop, work / "service")
    assert "load_catalog" in run_page(work, "reclaiming.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
