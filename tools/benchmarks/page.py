"""The HTML page of 10,000 findings, in Chromium, by the page's own clock. Layout counts; painting does not."""
import os
import re

from .commands import large_record
from .harness import Bench, Failure, Metric, Row, Sample, Suite

USABLE = Metric("until usable", "ms")
SLOWEST_KEY = Metric("slowest key", "ms")

# Modules run in order, so this one runs once the page is drawn.
PROBE = """<script type="module">
const laidOut = () => (document.body.getBoundingClientRect(), performance.now());
const usable = laidOut(), filter = document.getElementById("filter");
const keys = [..."first1 second2 third3"].map((key) => {
  const start = performance.now();
  filter.value += key;
  filter.dispatchEvent(new Event("input"));
  return laidOut() - start;
});
document.title = [usable, Math.max(...keys), document.getElementById("count").textContent].join(" ");
</script>"""


def measure(bench: Bench, tool: str) -> Sample:
    page = bench.folder / "page.html"
    bench.run(tool, [bench.bilge, "report", f"--output={page}", large_record(bench)])
    page.write_bytes(page.read_bytes() + PROBE.encode())
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []  # it does not start as root otherwise
    run = bench.run(tool, ["chromium", "--headless", "--disable-gpu", "--disable-background-networking",
                           "--disable-component-update", *sandbox, "--dump-dom", page.as_uri()])
    times = re.search(rb"<title>([\d.]+) ([\d.]+) 10 of 10,000</title>", run.output)
    if not times:
        raise Failure("the filter did not find its ten findings")
    return {USABLE: float(times[1]), SLOWEST_KEY: float(times[2])}


SUITE = Suite("page", "The page of 10,000 findings", ("native",), [Row("page-10k", measure)])
