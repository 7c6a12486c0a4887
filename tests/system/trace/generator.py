"""Writes seeded programs that pass a block from holder to holder, and lose it on a known line.

    generator.py BILGE COUNT     traces that many at -O0 and -O2, and prints how it went
"""
import collections
import json
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

PRELUDE = """\
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#define OPAQUE __attribute__((noinline, noipa))
struct box { long tag; char *first, *second; };
struct pair { long tag; char *item; };
volatile long sink;
OPAQUE static void work(int n) { for (int i = 0; i < n; i++) { void *volatile p = malloc(40); free(p); } }
OPAQUE static void look(const char *item) { const char *copy = item; sink += copy[0] + (long)strlen(copy); }
OPAQUE static char *same(char *item) { sink++; return item; }
OPAQUE static struct pair wrap(char *item) { struct pair pair = { sink, item }; return pair; }
OPAQUE static void give(char **to, char *item) { *to = item; }
OPAQUE static char *take(char **from) { char *item = *from; *from = NULL; return item; }
OPAQUE static char *make(void) { return strcpy(malloc(40), "text"); }
static void on_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, argument);
    pthread_join(thread, NULL);
}"""


@dataclass
class Place:
    word: str
    owner: str | None = None  # the block that it lies in
    length: int = 0  # of that block, if it is an array


@dataclass
class Program:
    source: str
    how: str
    function: str
    line: int


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = PRELUDE.splitlines()
        self.calls = []
        self.count = 0

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def noise(self):
        return self.random.choice([
            [], ["sink++;"], [f"work({self.random.randint(1, 50)});"],
            [f"for (int i = 0; i < {self.random.choice([3, 50, 100000])}; i++)", "    sink += i;"]])

    def function(self, body, stem="step"):
        """Main calls it, perhaps through others or on a thread. It may be inlined."""
        name = outer = self.name(stem)
        self.lines += [f"{self.random.choice(['', 'OPAQUE '])}static void {name}(int leaks)", "{",
                       *(f"    {line}" for line in body), "}"]
        for _ in range(self.random.choice([0, 0, 1, 2])):
            inner, outer = outer, self.name("call")
            self.lines.append(f"OPAQUE static void {outer}(int leaks) {{ sink++; {inner}(leaks); }}")
        if self.random.random() < 0.25:
            start = self.name("start")
            self.lines.append(f"static void *{start}(void *leaks) {{ {outer}(leaks != NULL); return NULL; }}")
            self.calls.append(f"on_thread({start}, leaks ? &round : NULL);")
        else:
            self.calls.append(f"{outer}(leaks);")
        self.calls.append("work(1);")
        return name

    def place(self):
        kind = self.random.choice(["global", "table", "field", "array"])
        name = self.name(kind)
        if kind == "global":
            self.lines.append(f"char *{name};")
            return Place(name)
        if kind == "table":
            self.lines.append(f"char *{name}[9];")
            return Place(f"{name}[{self.random.randrange(9)}]")
        if kind == "field":
            self.lines.append(f"struct box *{name};")
            self.function([f"{name} = calloc(1, sizeof *{name});"])
            return Place(f"{name}->{self.random.choice(['first', 'second'])}", name)
        length = self.random.choice([2, 7, 300, 5000])
        self.lines.append(f"char **{name};")
        self.function([f"{name} = calloc({length}, sizeof *{name});"])
        return Place(f"{name}[{self.random.randrange(length)}]", name, length)

    def carry(self, local):
        """Statements that leave the block in `local` alone."""
        lines = []
        for _ in range(self.random.randint(0, 3)):
            other = self.name("other")
            lines += self.random.choice([
                [f"look({local});"], [f"{local} = same({local});"], self.noise(),
                [f"char *{other} = {local};", f"{local} = NULL;", "work(1);", f"{local} = {other};",
                 f"{other} = NULL;"],
                [f"struct pair {other} = wrap({local});", f"{local} = {other}.item;", f"{other}.item = NULL;"],
                [f"char *{other};", f"give(&{other}, {local});", f"{local} = take(&{other});"]])
        return lines

    def fetch(self, place):
        return self.random.choice([[f"char *item = {place.word};", f"{place.word} = NULL;"],
                                   [f"char *item = take(&{place.word});"]])

    def store(self, place):
        return self.random.choice([[f"{place.word} = item;"], [f"give(&{place.word}, item);"]])

    def discard(self, place):
        if place.owner:
            self.function([f"free({place.owner});", f"{place.owner} = NULL;"])

    def move(self, place):
        if place.length and self.random.random() < 0.5:
            array, length, index = place.owner, place.length, int(place.word.split("[")[1][:-1])
            self.function([f"{array} = realloc({array}, {2 * length} * sizeof *{array});",
                           f"memmove({array} + 1, {array}, {length} * sizeof *{array});", f"{array}[0] = NULL;"])
            return Place(f"{array}[{index + 1}]", array, 2 * length)
        new = self.place()
        way = self.random.choice(["local", "local", "copy", "argument"])
        if way == "local":
            self.function(self.fetch(place) + self.carry("item") + self.store(new))
        elif way == "copy":
            self.function([f"{new.word} = {place.word};"])
            if not place.owner or self.random.random() < 0.5:
                self.function([f"{place.word} = NULL;"])
        else:
            start = self.name("receive")
            self.lines += [f"static void *{start}(void *item) {{ {self.store(new)[0]} return NULL; }}"]
            self.function([f"on_thread({start}, take(&{place.word}));"])
        self.discard(place)
        return new

    def lose(self, place):
        """Returns how, and in which function."""
        way = self.random.choice(["overwritten", "freed", "returned", "returned", "local", "dropped"])
        lost = " /* LOST */"
        if way == "freed" and place.owner:
            return "freed", self.function([*self.noise(), "if (!leaks)", f"    free({place.word});",
                                           f"free({place.owner});{lost}", *self.noise(),
                                           f"{place.owner} = NULL;"], "lose")
        how = "returned"
        if way == "returned":
            body = [*self.fetch(place), *self.carry("item"), "if (sink < 0)", "    return;", "if (leaks)",
                    f"    return;{lost}", "free(item);"]
        elif way == "dropped":
            body = ["if (leaks)", f"    take(&{place.word});{lost}", "else", f"    free(take(&{place.word}));",
                    "sink++;"]
        elif way == "local":
            how = "overwritten"
            body = [*self.fetch(place), *self.carry("item"), "if (!leaks)", "    free(item);", f"item = make();{lost}",
                    "look(item);", "free(item);"]
        else:
            how = "overwritten"
            body = ["if (!leaks)", f"    free({place.word});", f"{place.word} = NULL;{lost}", *self.noise()]
        function = self.function(body, "lose")
        self.discard(place)
        return how, function


def generate(seed):
    writer = Writer(seed)
    place = writer.place()
    writer.function(["char *item = make();", *writer.carry("item"), *writer.store(place)])
    for _ in range(writer.random.randint(0, 5)):
        place = writer.move(place)
    how, function = writer.lose(place)
    rounds = writer.random.choice([1, 3, 20])
    lines = [*writer.lines, "int main(void)", "{", f"    for (int round = 0; round < {rounds}; round++) {{",
             f"        int leaks = round + (sink < 0) == {writer.random.randrange(rounds)};",
             *(f"        {call}" for call in writer.calls), "    }", "}"]
    line = next(number for number, text in enumerate(lines, 1) if "LOST" in text)
    return Program("\n".join(lines) + "\n", how, function, line)


def judge(program, level, findings):
    """At -O0 the first frame must have the line, and at -O2 the function."""
    if len(findings) != 1:
        return "unreported"
    loss = findings[0].get("lost_at")
    if not loss or "unsure" in loss:
        return "unsure"
    first = loss["stack"][0]
    is_right = first["function"] == program.function and (
        level != "-O0" or (first["line"], loss["how"]) == (program.line, program.how))
    return "right" if is_right else "wrong"


def trace(bilge, seed, level, folder, compiler="cc"):
    program = generate(seed)
    source = folder / f"p{seed}.c"
    source.write_text(program.source)
    subprocess.run([compiler, level, "-g", "-w", "-pthread", source, "-o", folder / "p"], check=True)
    subprocess.run([bilge, "trace", f"--output={folder}/p.json", "--", folder / "p"], check=True,
                   stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=120)
    return judge(program, level, json.loads((folder / "p.json").read_text())["findings"])


def main(bilge, count, compiler="cc"):
    with tempfile.TemporaryDirectory() as folder:
        for level in "-O0", "-O2":
            seeds = collections.defaultdict(list)
            for seed in range(int(count)):
                seeds[trace(bilge, seed, level, Path(folder), compiler)].append(seed)
            print(level, f"{len(seeds.pop('right', []))} of {count} right", dict(seeds), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
