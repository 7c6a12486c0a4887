// Lays the page out under its headline, in the order of the reader's questions.
import { report } from "./data.js";
import { button, fill, withAttributes } from "./dom.js";
import { drawFigures } from "./figures.js";
import { drawFlame } from "./flame.js";
import { drawList } from "./list.js";
import { drawMemory } from "./memory.js";
import { drawClosingLines, drawProcesses, drawSuppressions } from "./tables.js";
import { revealChoice, view } from "./view.js";

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

function drawPage() {
  const list = report.entries.length > 0 && drawList();
  const memory = drawMemory();
  // Whoever inspects a running process asks first what it holds.
  const isInspection = report.status === undefined && report.memory.some(({ heap }) => heap);
  const foremostParts = isInspection ? [memory, list] : [list, memory];
  byId("bar").append(
    withAttributes(button("button.theme", switchTheme), { "aria-label": "Light or dark", title: "Light or dark" }),
  );
  byId("verdict").append(drawFigures());
  fill(byId("parts"), [...foremostParts, drawFlame(), drawProcesses(), drawSuppressions(), drawClosingLines()]);
  if (view.finding) revealChoice();
}

drawPage();
