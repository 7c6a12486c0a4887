"""Rules that the command's structure keeps."""
import re

from support import SOURCE

# A folder includes only itself and those before it.
FOLDERS = [f"src/report/{name}" for name in
           ("support", "model", "symbols", "load", "suppressions", "findings", "policy", "live", "formats", "page",
            "logs")]
FOLDERS += [f"tools/bilge/{name}" for name in ("session", "launch", "trace", "commands", "valgrind")]
# What the command shares with the library.
SHARED = {"src/report": {"src/record", "src/text"},
          "tools/bilge": {"src/record", "src/text", "src/options", "src/protocol", "src/os", "src/trace"}}


def sources():
    for root, shared in SHARED.items():
        for source in (SOURCE / root).rglob("*.[ch]"):
            yield source, str(source.parent.relative_to(SOURCE)), shared


def test_every_source_is_in_a_known_folder_of_at_most_fifteen():
    for source, folder, _ in sources():
        assert folder in FOLDERS, source
        assert len(list(source.parent.glob("*.c"))) <= 15, folder


def test_the_commands_includes_point_one_way():
    for source, folder, shared in sources():
        allowed = shared | set(FOLDERS[:FOLDERS.index(folder) + 1])
        for included in re.findall(r'^#include "(.*)/[^/]*"', source.read_text(), re.M):
            whole = included if included.startswith(("src/", "tools/")) else f"src/{included}"
            assert whole in allowed, f"{source} includes {included}"
