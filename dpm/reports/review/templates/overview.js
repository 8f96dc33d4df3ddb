// The figures at the top, the list of sections, and the filters.

import { isDecided, nameOf, newClasses } from "decisions.js";
import { byId, colourOf, count, element, number, on, percent, warn } from "dom.js";
import { scrollToSection } from "grid.js";
import { copySets, isAudit, isHeldOut, isStranger, noun, review, samples } from "review.js";
import { describeShortage, shortClasses } from "table.js";
import { clearFilter, sectionAt, setFilter, view } from "view.js";

const MOST_SKIPPED_LISTED = 200;

const doubtful = number(samples.filter((index) => review.doubtful[index]).length);

function figures() {
  const decided = ["decided", number(samples.filter(isDecided).length)];
  if (isAudit) {
    const copies = copySets.reduce((sum, set) => sum + set.length - 1, 0);
    return [["doubtful labels", doubtful], ["copies", number(copies)], decided];
  }
  const unknown = samples.filter(isStranger).length;
  const groups = review.sections.filter(({ kind }) => kind === "group").length;
  const [share, low, high] = review.strangers;
  const { acceptedError } = review;
  return [
    share === null
      ? ["strangers", "?"]
      : [`estimated strangers (${percent(low)} to ${percent(high)})`, percent(share)],
    [
      acceptedError === null ? "accepted" : `accepted, about ${percent(acceptedError)} wrongly`,
      number(samples.length - unknown),
    ],
    [groups ? `unknown, with ${count(groups, "group")}` : "unknown", number(unknown)],
    decided,
  ];
}

function showFigures() {
  const items = figures().map(([term, value]) =>
    element("div", {}, element("dt", {}, term), element("dd", {}, value)),
  );
  byId("summary").replaceChildren(...items);
  const short = shortClasses();
  warn("classes", short.size > 0 && describeShortage(short));
}

function entry(title, colour, size, onclick) {
  const dot = element("span.dot");
  dot.style.background = colour;
  const name = element("span.name", {}, title);
  return element("button", { title, onclick }, dot, name, element("span.faint", {}, size));
}

function sectionEntry(whole) {
  const { kind, title, label, members } = whole;
  const decided = members.filter(isDecided).length;
  const size = `${decided ? `${number(decided)} / ` : ""}${number(members.length)}`;
  const shownPart = () => view.sections.find((section) => section.whole === whole);
  const button = entry(title, kind === "class" ? colourOf(label) : "var(--stranger)", size, () => {
    if (!shownPart()) clearFilter();
    scrollToSection(shownPart());
  });
  button.classList.toggle("done", decided === members.length);
  return Object.assign(button, { whole });
}

function showContents() {
  const isClass = ({ kind }) => kind === "class";
  const created = [...newClasses()].map(([code, members]) =>
    entry(nameOf(code), "var(--accent)", number(members.length), () => {
      clearFilter();
      setFilter({ subset: new Set(members) });
    }),
  );
  const parts = [
    [
      isAudit ? "To check" : "Unknown",
      review.sections.filter((s) => !isClass(s)).map(sectionEntry),
    ],
    ["Your new classes", created],
    ["Classes", review.sections.filter(isClass).map(sectionEntry)],
  ];
  byId("contents").replaceChildren(
    ...parts.flatMap(([title, list]) => (list.length ? [element("h3", {}, title), ...list] : [])),
  );
  markCurrentSection();
}

function markCurrentSection() {
  const whole = sectionAt(view.cursor)?.whole;
  for (const button of byId("contents").children) {
    button.ariaCurrent = Boolean(whole) && button.whole === whole;
  }
}

export const toggleFilter = (name) => setFilter({ [name]: !view.filter[name] });

function showFilters() {
  const { text, doubtful, undecided, subset } = view.filter;
  byId("search").value = text;
  byId("only-doubtful").ariaPressed = doubtful;
  byId("only-undecided").ariaPressed = undecided;
  byId("show-all").hidden = !(text || doubtful || undecided || subset);
  byId("show-all").textContent = `${number(new Set(view.shown).size)} shown. Show all`;
}

function listSkipped() {
  const { skipped } = review;
  if (skipped.length === 0) return;
  const summary = element("summary", {}, `${count(skipped.length, "file")} could not be read`);
  const lines = skipped.slice(0, MOST_SKIPPED_LISTED).map(([path, reason]) => `${path}: ${reason}`);
  if (skipped.length > lines.length) lines.push("…");
  const list = element("ul", {}, ...lines.map((line) => element("li", {}, line)));
  byId("notices").append(element("details.notice", {}, summary, list));
}

export function startOverview() {
  const size = count(samples.filter((index) => !isHeldOut(index)).length, noun);
  document.title = byId("title").textContent = `${isAudit ? "Audit" : "Review"} of ${size}`;
  byId("folder").textContent = review.folder.split(review.separator).at(-2) ?? "";
  byId("folder").title = review.folder;
  byId("search").oninput = ({ target }) => setFilter({ text: target.value });
  byId("only-doubtful").append(" ", element("span.faint", {}, doubtful));
  byId("only-doubtful").onclick = () => toggleFilter("doubtful");
  byId("only-undecided").onclick = () => toggleFilter("undecided");
  byId("show-all").onclick = clearFilter;
  listSkipped();
  on("decisions", showFigures);
  on("decisions", showContents);
  on("shown", showFilters);
  on("shown selection", markCurrentSection);
}
