"""The commands of the manual's pages, run as they are written. Those of ci.md and api.md have their own tests."""
import json
import re
import shutil

import pytest

from support import BUILD, ENVIRONMENT, LIBRARY, SOURCE

ENV = {"PATH": f"{BUILD}:{ENVIRONMENT['PATH']}", "LD_LIBRARY_PATH": str(LIBRARY.parent)}
README = (SOURCE / "README.md").read_text()
SERVICES = (SOURCE / "docs/services.md").read_text()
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


def test_the_readme_shows_a_real_report(work):
    (work / "build").mkdir()
    (work / "build/bilge").symlink_to(BUILD / "bilge")
    shutil.copytree(SOURCE / "tools/demo", work / "tools/demo")
    assert work.execute("cc", "-g", "-o", "build/sessions", "tools/demo/sessions.c").status == 0
    examples = re.findall(r"```\n\$ (.*?)```", README, re.S)
    assert examples
    for command, *shown in map(str.splitlines, examples):
        assert "\n".join(shown) in work.execute("sh", "-c", command).err


def test_the_readmes_commands(work, shop, start, subjects):
    shutil.copy(shop, work / "server")
    (work / "Makefile").write_text("check:\n\t./server\n")
    work.bilge("run", "--output=leaks.bilge", shop)
    service = start("run", subjects / "service")
    commands = re.findall(r"^\| `(.*?)`", README, re.M)
    assert len(commands) == 7
    for command in commands:
        result = work.execute("sh", "-c", command.replace("PID", str(service.pid)), env=ENV)
        assert result.status == (23 if "gate" in command else 0)
        assert ("fill_cache" if "PID" in command else "load_catalog") in result.out + result.err
    service.finish()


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


def test_performance(work):
    """The shortest row, for its table and not for its times."""
    command = re.search(r"^    (tools/bench true.*?) +#", (SOURCE / "docs/performance.md").read_text(), re.M)[1]
    result = work.execute("sh", "-c", f"{SOURCE}/{command}",
                          env={"BILGE_BUILD": str(BUILD), "PYTHONDONTWRITEBYTECODE": "1"})
    assert result.status == 0, result.err
    assert re.search(r"^\| true +\| time for each process, ms \| [\d.]+ +(\| [\d.]+ \(.*?\) +){2}", result.out, re.M)


def test_inspecting_a_service(work, start, subjects):
    service = start("run", subjects / "service")
    *commands, watch = (command.replace("1234", str(service.pid)) for command in
                        re.findall(r"^    (bilge inspect(?! --tree).*)", SERVICES, re.M))
    listing, saving, growth = (work.execute("sh", "-c", command, env=ENV) for command in commands)
    assert (listing.status, saving.status, growth.status) == (0, 0, 0)
    assert str(service.pid) in listing.out and "fill_cache" in growth.out + growth.err
    watcher = work.start("sh", "-c", watch, env=ENV)
    assert watcher.stdout.readline()
    service.finish()
    watcher.communicate(timeout=60)
    assert watcher.returncode == 0


def test_the_commands_of_a_unit_and_a_container(work, shop):
    unit = re.search(r"ExecStart=((?:.*\\\n)*.*)", SERVICES)[1].replace("%%", "%")
    container = " ".join(json.loads(re.search(r"ENTRYPOINT (.*)", SERVICES)[1]))
    merge = re.search(r"`(bilge report .*?)`", SERVICES)[1]
    (work / "out").mkdir()
    for command in unit, container, merge:
        here = re.sub(r"=/\S*/", "=out/", command.replace("/usr/local/bin/", "")).replace("-- myserver", f"-- {shop}")
        assert work.execute("sh", "-c", here, env=ENV).status == 0
    assert len(list(work.folder.glob("out/*.bilge"))) == 2 and (work / "fleet.pb.gz").exists()
    assert "bilge_lost_bytes" in (work / "out/myserver.prom").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
