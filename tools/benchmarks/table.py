"""Results as a Markdown table."""
from collections.abc import Sequence
from statistics import geometric_mean

from .harness import Metric, Result, Suite


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cell(result: Result, metric: Metric, tool: str, base: float) -> str:
    if tool not in result.medians:
        return ""
    sample = result.medians[tool]
    if sample is None:
        return "failed"
    value = sample[metric]
    comparison = f"{value - base:+.3g}" if metric.as_difference else f"{value / base:.2f}×"
    return f"{number(value)} ({comparison})"


def mean_cell(results: Sequence[Result], metric: Metric, tool: str, first: str) -> str:
    ratios = []
    for result in results:
        sample, base = result.medians.get(tool), result.medians[first]
        if not sample or not base:
            return ""
        ratios.append(sample[metric] / base[metric])
    return f"**{geometric_mean(ratios):.2f}×**"


def render(suite: Suite, tools: Sequence[str], results: Sequence[Result]) -> str:
    first, others = tools[0], tools[1:]
    by_metric: dict[Metric, list[list[str]]] = {}
    for result in results:
        for metric, base in (result.medians[first] or {}).items():
            by_metric.setdefault(metric, []).append(
                [result.row.name, f"{metric.name}, {metric.unit}", number(base),
                 *(cell(result, metric, tool, base) for tool in others)])

    lines = [["Row", "Measure", *tools]]
    for metric, rows in by_metric.items():
        lines += rows
        if suite.has_means and len(results) > 1:
            lines.append(["**geometric mean**", metric.name, "",
                          *(mean_cell(results, metric, tool, first) for tool in others)])
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    table = "".join("| " + " | ".join(map(str.ljust, line, widths)) + " |\n" for line in lines)
    return f"## {suite.title}\n\n{table}"
