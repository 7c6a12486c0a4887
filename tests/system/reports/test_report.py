"""What a report says, and `bilge report`."""
import json
import os
import pty
import re
import shutil
import stat
import subprocess

import pytest

from support import BILGE, PROGRAMS, line_of

SHOP_LOST = (350, 7800)


def findings(work, *words, **options):
    work.report("run", *words, **options)
    return json.loads((work / "report.json").read_text())["findings"]


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-no-pie"], ["-O2", "-gdwarf-4"]], ids=" ".join)
def test_one_finding_for_each_cause(work, flags):
    tree, cycles, stream = findings(work, work.build("report/shop.c", *flags))
    assert (tree["own"], tree["retained"]) == ({"blocks": 1, "bytes": 32}, {"blocks": 200, "bytes": 4900})
    assert tree["site"]["function"] == "load_catalog"
    assert tree["site"]["line"] == line_of("report/shop.c", "product = xmalloc")
    assert tree["site"]["source"] == "struct product *product = xmalloc(sizeof *product);"
    nodes, first_name = tree["owns"]
    assert [branch["own"]["blocks"] for branch in (nodes, *nodes["owns"], first_name)] == [99, 99, 1]

    assert (cycles["cycle"]["count"], cycles["cycle"]["shape"], cycles["retained"]["blocks"]) == (50, "pair", 150)
    assert {(edge["site"]["function"], edge["offset"], edge["field"]) for edge in cycles["cycle"]["loop"]} == {
        ("check_out", 8, "struct customer.last_order"), ("order_new", 8, "struct order.customer")}
    assert (stream["kind"], stream["site"]["function"]) == ("stream", "read_settings")


def test_leaks_add_up_and_have_inlined_frames(work):
    result = work.report("run", work.build("report/shop.c"))
    leaks = result.process["leaks"]
    assert result.lost == SHOP_LOST == tuple(sum(leak[unit] for leak in leaks) for unit in ("blocks", "bytes"))
    order = next(leak["stack"] for leak in leaks if leak["stack"][1]["function"] == "order_new")
    assert [(frame["function"], "inlined" in frame) for frame in order[:4]] == [
        ("xmalloc", False), ("order_new", True), ("check_out", False), ("main", False)]
    assert order[2]["line"] == line_of("report/shop.c", "= order_new(number)")


@pytest.mark.parametrize("compiler", ["cc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_fields_are_named_only_when_the_type_is_known(work, compiler, level):
    subprocess.run([compiler, level, "-g", "-w", f"-I{PROGRAMS}", PROGRAMS / "report/fields.c", "-o", work / "fields"],
                   check=True)
    named = {found["own"]["bytes"]: found["cycle"]["loop"][0]["field"] for found in findings(work, "./fields")}
    assert named == {16: "struct plain.next", 24: "Nested.inner.slots[1]", 32: "struct made.self", 40: None}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_cxx_names_are_demangled_and_the_library_is_passed_over(work, level):
    widget, timer = findings(work, work.build("report/widgets.cc", level))
    assert (widget["site"]["function"], widget["site"]["symbol"]) == ("ui::build(int)", "_ZN2ui5buildEi")
    assert widget["cycle"]["loop"][0]["field"] == "struct Widget.parent"
    assert widget["owns"][0]["site"]["source"] == "widget->sizes.resize(count);"
    assert (timer["site"]["function"], timer["cycle"]["loop"][0]["field"]) == ("ui::arm()", "struct Timer.self")


def split_debug_file(program, folder):
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", program], text=True))[1]
    debug_file = folder / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug_file.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file], check=True)
    subprocess.run(["strip", program], check=True)


def test_a_stripped_program_gives_offsets_until_its_debug_file_is_found(work):
    shop = work.build("report/shop.c")
    split_debug_file(shop, work / "debug")
    text = work.bilge("run", shop).err
    assert re.search(r"> .*shop\+0x[0-9a-f]+\n", text) and text.count("hint:") == 1
    tree, cycles, _ = findings(work, "--debug-dir=debug", shop)
    assert tree["site"]["line"] == line_of("report/shop.c", "product = xmalloc")
    assert all(edge["field"] for edge in cycles["cycle"]["loop"])


@pytest.mark.parametrize("fate, function", [("closed", "leak_in_plugin"), ("replaced", None),
                                            ("replaced, with a debug file", "leak_in_plugin")])
def test_a_library_that_is_gone_never_gets_the_names_of_another(work, fate, function):
    library, other = (work.build("report/plugin.c", "-shared", "-fPIC", f"-DENTRY={name}", name=f"{name}.so")
                      for name in ("leak_in_plugin", "impostor"))
    if "debug" in fate:
        split_debug_file(library, work / "debug")
    replacement = [other] if "replaced" in fate else []
    found = findings(work, "--debug-dir=debug", work.build("report/host.c"), library, *replacement)
    site, = (each["site"] for each in found if each["own"]["bytes"] == 300)
    assert (site["module"], site["function"]) == (str(library), function)


def test_source_saved_on_windows_is_quoted_until_it_is_edited(work):
    source = work / "windows.c"
    source.write_bytes(b"\xef\xbb\xbf" + (PROGRAMS / "report/shop.c").read_bytes().replace(b"\n", b"\r\n"))
    program = work.build(source)
    assert findings(work, program)[0]["site"]["source"] == "struct product *product = xmalloc(sizeof *product);"
    os.utime(source, (0, program.stat().st_mtime + 5))
    assert "source" not in findings(work, program)[0]["site"]


def test_text_is_the_same_on_every_run(work):
    shop = work.build("report/shop.c")
    text, = {work.bilge("run", "sh", "-c", f"{shop} 1000 1000 & {shop} 1000 9000 & wait").err for _ in range(5)}
    assert "#1  490,000 bytes in 20,000 blocks lost\n    in 2 processes" in text
    assert "lost in 2,000 cycles, each a pair" in text and "struct order.customer at offset 8" in text
    assert "2 streams opened, then lost without being closed" in text
    assert "\033" not in text


def test_text_shows_ten_findings_and_how_to_see_the_rest(work):
    program = work.build("report/assorted.c")
    text = work.bilge("run", program, "many").err
    sizes = [int(size) for size in re.findall(r"^#\d+ +(\d+) bytes in 4 blocks", text, re.M)]
    assert sizes == [4 * size + 6 for size in range(120, 20, -10)]
    assert "2 more findings" in text and "--show-all" in text
    assert len(re.findall(r"^#", work.bilge("run", "--show-all", program, "many").err, re.M)) == 12


def test_a_clean_run_has_a_summary(work):
    text = work.bilge("run", work.build("report/assorted.c"), "nothing").err
    assert re.fullmatch(r"bilge: no leaks; checked 1 process and \d+ blocks?\n", text)


def test_possible_blocks_take_one_line_until_asked_for(work):
    program = work.build("report/assorted.c")
    brief = work.bilge("run", program, "possible").err
    assert "40 bytes in 1 block possibly lost" in brief and "assorted.c" not in brief
    work.bilge("run", "--output=saved.bilge", program, "possible")
    assert re.search(r"> possible .*assorted.c:\d+", work.bilge("report", "--show-possible", "saved.bilge").err)


def test_a_double_free_is_shown_with_its_stack(work):
    text = work.bilge("run", work.build("report/assorted.c"), "twice").err
    assert re.search(r"^double free.*\n    freed in\n    > free_twice", text, re.M)


@pytest.mark.parametrize("environment, coloured", [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_on_a_terminal(work, environment, coloured):
    terminal, device = pty.openpty()
    work.bilge("run", work.build("report/assorted.c"), "secret", stderr=device, env=environment)
    text = os.read(terminal, 4096)
    os.close(terminal)
    os.close(device)
    assert b"9 bytes in 1 block lost" in text and (b"\033[1" in text) == coloured


def test_the_linker_fits_on_two_screens(work):
    (work / "t.s").write_text(".globl _start\n_start: ret\n")
    subprocess.run(["as", work / "t.s", "-o", work / "t.o"], check=True)
    lines = work.bilge("run", "ld", "t.o", "-o", "out").err.splitlines()
    assert lines[0].startswith("#1 ") and len(lines) <= 48 and max(map(len, lines)) <= 100


def test_contents_are_only_written_on_request_and_then_privately(work):
    program = work.build("report/assorted.c")
    names = ["out.txt", "out.json", "out.html", "out.xml", "out.sarif", "out.bilge"]
    for flags, mode in ([], 0o644), (["--show-contents"], 0o600):
        work.bilge("run", *flags, *(f"--output={name}" for name in names), program, "secret", umask=0o022)
        for name in names:
            output = (work / name).read_bytes()
            assert (b"Drowssap" in output or b"Drowssap".hex().encode() in output) == bool(flags), name
            assert stat.S_IMODE((work / name).stat().st_mode) == mode
    assert "Drowssap" not in work.bilge("report", "out.bilge").err
    assert "Drowssap" in work.bilge("report", "--show-contents", "out.bilge").err


@pytest.mark.parametrize("output, cause", [("missing/out.json", "No such file"), ("folder.json", "Is a directory"),
                                           ("out.yaml", ".sarif")])
def test_an_unwritable_output_stops_the_program_from_starting(work, output, cause):
    (work / "folder.json").mkdir()
    result = work.bilge("run", f"--output={output}", "echo", "started")
    assert (result.status, result.out) == (125, "") and output in result.err and cause in result.err


def test_a_failed_write_leaves_the_old_report_whole(work):
    work.bilge("run", "--output=shop.bilge", work.build("report/shop.c"))
    (work / "out.json").write_text("old")
    before = sorted(work.folder.iterdir())
    result = work.execute("sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "sh",
                          BILGE, "report", "--output=out.json", "shop.bilge")
    assert result.status == 125 and "File too large" in result.err
    assert (work / "out.json").read_text() == "old" and sorted(work.folder.iterdir()) == before


@pytest.mark.parametrize("target, redirection", [
    ("/dev/stdout", ">log"), ("/dev/stderr", "2>>log >&2"), ("/dev/fd/7", "7>log >&7"), ("folder/link", ">log")])
@pytest.mark.parametrize("way", ["{bilge} run --output=out.txt", "{bilge} run --every=1h --output=out.txt",
                                 "{bilge}-valgrind --error-exitcode=1 --log-file=out.txt"])
def test_an_output_that_leads_to_a_descriptor_adds_to_its_log(work, leak, target, redirection, way):
    (work / "folder").mkdir()
    (work / "folder/link").symlink_to(os.path.relpath("/proc/self/fd/1", work / "folder"))
    (work / "out.txt").symlink_to(target)
    work.execute("sh", "-c", f"{{ echo before; {way.format(bilge=BILGE)} {leak} 40; echo after; }} {redirection}")
    assert re.fullmatch(r"before\n.*40 bytes in 1 block.*\nafter\n", (work / "log").read_text(), re.S)


def test_an_output_that_leads_to_a_descriptor_for_reading_is_refused(work):
    (work / "input").write_text("kept")
    (work / "out.txt").symlink_to("/dev/stdin")
    result = work.execute("sh", "-c", f"{BILGE} run --output=out.txt echo started <input")
    assert (result.status, result.out, (work / "input").read_text()) == (125, "", "kept")


def test_output_names_expand(work):
    pid = work.report("run", "--output=%e-%p-%t-100%%.txt", work.build("report/shop.c")).process["pid"]
    name, = (path.name for path in work.folder.glob("*.txt"))
    assert re.fullmatch(rf"shop-{pid}-\d{{8}}T\d{{6}}Z-100%\.txt", name)


def test_a_saved_record_needs_neither_program_nor_source(work):
    program = work.build(shutil.copy(PROGRAMS / "report/shop.c", work.folder))
    work.bilge("run", "--output=shop.bilge", "--output=then.txt", "--output=then.json", program)
    program.unlink()
    (work / "shop.c").unlink()
    with open(work / "shop.bilge", "rb") as record:
        assert work.bilge("report", "--output=now.txt", "--output=now.json", "-", stdin=record).status == 0
    for extension in "txt", "json":
        assert (work / f"now.{extension}").read_text() == (work / f"then.{extension}").read_text()


def test_records_merge_and_give_a_verdict(work):
    shop = work.build("report/shop.c")
    for orders in 1, 2:
        work.bilge("run", f"--output={orders}.bilge", shop, orders)
    work.bilge("report", "--output=both.bilge", "1.bilge", "2.bilge")
    result = work.report("report", "both.bilge")
    assert (result.status, [process["cycles"] for process in result.processes]) == (0, [1, 2])
    assert "lost in 3 cycles" in work.bilge("report", "both.bilge").err
    assert work.bilge("report", "--verdict", "both.bilge").status == 23
    assert "[in system modules]" in work.bilge("report", "--skip=shop", "both.bilge").err


def test_comparing_survives_moved_lines(work):
    work.bilge("run", "--output=old.bilge", work.build("report/shop.c"), 10)
    text = (PROGRAMS / "report/shop.c").read_text().replace("    read_settings();", "    lose(DECOY);")
    (work / "new.c").write_text("\n\n" + text)
    work.bilge("run", "--output=new.bilge", work.build(work / "new.c"), 30)
    work.report("report", "--compare=old.bilge", "new.bilge")
    report = json.loads((work / "report.json").read_text())
    assert [(each["change"], each["retained"]["blocks"]) for each in report["findings"] + report["fixed"]] == [
        ("new", 1), ("more", 90), ("same", 200), ("fixed", 1)]
    text = work.bilge("report", "--compare=old.bilge", "new.bilge").err
    assert "[up from 580 bytes in 30 blocks]" in text and "fixed: 1 stream" in text and "load_catalog" not in text


def test_a_comparison_shows_what_fails_its_verdict(work, kinds):
    work.bilge("run", "--output=old.bilge", kinds, "tree")
    work.bilge("run", "--output=noise.bilge", "--skip=assorted", work.build("report/assorted.c"), "many")
    work.bilge("report", "--output=new.bilge", "old.bilge", "noise.bilge")
    result = work.bilge("report", "--compare=old.bilge", "--verdict", "--only=kinds", "new.bilge")
    assert result.status == 23 and result.err.startswith("#1  2,016 bytes in 2 blocks lost [same]")


@pytest.mark.parametrize("damage, cause", [
    (lambda record: record[:-20], "cut short"),
    (lambda record: b"", "empty"),
    (lambda record: b'{"version": 1}' * 3, "not a bilge record"),
    (lambda record: record[:8] + b"\x03" + record[9:], "newer version"),
    (lambda record: record.replace(b"true", b"tree"), "checksum")])
def test_a_bad_record_gets_a_clear_error(work, damage, cause):
    work.bilge("run", "--output=good.bilge", "true")
    (work / "bad.bilge").write_bytes(damage((work / "good.bilge").read_bytes()))
    result = work.bilge("report", "--output=out.json", "good.bilge", "bad.bilge")
    assert result.status == 125 and "bad.bilge" in result.err and cause in result.err
    assert not (work / "out.json").exists()
