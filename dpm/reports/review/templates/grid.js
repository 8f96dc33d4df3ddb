// The thumbnails. Only the rows in sight exist as elements, so any number of them scrolls alike.

import { SECTION_ACTIONS } from "actions.js";
import { enlarge } from "details.js";
import { byId, count, element, on } from "dom.js";
import { showPicture } from "pictures.js";
import { holdsCopies, isAudit, isHeldOut, noun, review } from "review.js";
import { current, moveTo, sectionAt, toggle, view } from "view.js";
import { captionFor, describeDecision, SECTION_HINTS } from "words.js";

const HEADING_HEIGHT = 52;
const CAPTION_HEIGHT = 34; // With the gap between rows.
const MARGIN = 400; // Rows this far out of sight are made ready.

const grid = byId("grid");
const sheet = byId("sheet");

let rows = []; // {top, height, section, start, end}; a heading has start === end.
let columns = 1;
let cursorWasClicked = false;
const drawn = new Map(); // Row → element.

function layOut() {
  const width = sheet.clientWidth;
  columns = Math.max(2, Math.floor(width / (width < 520 ? 108 : 136)));
  const height = CAPTION_HEIGHT + (review.pictures ? Math.round((0.82 * width) / columns) : 36);
  let top = 0;
  rows = [];
  const add = (row) => {
    rows.push({ ...row, top });
    top += row.height;
  };
  for (const section of view.sections) {
    const stop = section.start + section.members.length;
    add({ section, height: HEADING_HEIGHT, start: section.start, end: section.start });
    for (let start = section.start; start < stop; start += columns) {
      add({ section, height, start, end: Math.min(start + columns, stop) });
    }
  }
  sheet.style.height = `${top + 8}px`;
  sheet.style.setProperty("--columns", columns);
  sheet.replaceChildren();
  drawn.clear();
  byId("nothing").hidden = rows.length > 0;
  followCursor();
}

/** The number of the first row for which `isReached` holds, by bisection. */
function firstRow(isReached) {
  let [low, high] = [0, rows.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isReached(rows[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

const cursorRow = () => firstRow(({ end }) => end > view.cursor);

function draw() {
  const [top, bottom] = [grid.scrollTop - MARGIN, grid.scrollTop + grid.clientHeight + MARGIN];
  const first = firstRow((row) => row.top + row.height > top);
  const wanted = new Set(
    rows.slice(
      first,
      firstRow((row) => row.top > bottom),
    ),
  );
  for (const [row, node] of drawn) {
    if (wanted.has(row)) continue;
    node.remove();
    drawn.delete(row);
  }
  for (const row of wanted) {
    if (drawn.has(row)) continue;
    const node = row.start === row.end ? makeHeading(row.section) : makeRow(row);
    Object.assign(node.style, { top: `${row.top}px`, height: `${row.height}px` });
    drawn.set(row, sheet.appendChild(node));
  }
}

function makeHeading(section) {
  const { kind, title, members } = section;
  const action = SECTION_ACTIONS[kind];
  const button = (text, run) => {
    const onclick = () => {
      moveTo(section.start);
      run(members);
    };
    return element("button", { onclick, tabIndex: -1 }, text);
  };
  const size = count(members.length, isAudit && kind === "class" ? `other ${noun}` : noun);
  return element(
    "div.heading",
    {},
    element("h2.name", { title }, title),
    element("span.size", {}, size),
    element("span.hint", {}, SECTION_HINTS[kind]),
    button("Select", toggle),
    action && button(action.text, action.run),
  );
}

function makeRow({ start, end, section }) {
  const tiles = view.shown.slice(start, end).map((index, n) => makeTile(index, start + n, section));
  return element("div.row", {}, ...tiles);
}

function makeTile(index, position, section) {
  const name = review.names[index];
  const frame = element("div.picture");
  const inSet = holdsCopies(section);
  const isMarked = review.doubtful[index] && section.kind !== "doubtful";
  const tile = element(
    "div.tile",
    { id: `tile-${position}`, role: "option", title: name, position },
    frame,
    element("span.tick"),
    inSet &&
      element(
        "span.tag",
        {},
        `set ${review.copySet[index] + 1}${isHeldOut(index) ? " · test" : ""}`,
      ),
    !inSet && isMarked && element("span.tag.doubt", { title: "Doubtful" }, "?"),
    element("span.caption.name"),
  );
  tile.classList.toggle("odd-set", inSet && review.copySet[index] % 2 === 1);
  showPicture(frame, review.pictures?.slot[index], name);
  updateTile(tile);
  return tile;
}

function updateTile(tile) {
  const index = view.shown[tile.position];
  const decision = describeDecision(index);
  tile.ariaSelected = view.selected.has(index);
  tile.classList.toggle("current", tile.position === view.cursor);
  tile.dataset.decision = decision?.kind ?? "";
  tile.lastChild.textContent = decision
    ? `${decision.mark} ${decision.text}`
    : captionFor(index, sectionAt(tile.position));
}

function updateTiles() {
  sheet.querySelectorAll(".tile").forEach(updateTile);
  grid.setAttribute("aria-activedescendant", `tile-${view.cursor}`);
}

/** Scroll as little as brings the cursor into sight, with its heading if that is just above. */
function followCursor() {
  const number = cursorRow();
  const [above, row] = [rows[number - 1], rows[number]];
  if (row) {
    const top = above.start === above.end ? above.top : row.top;
    const lowest = row.top + row.height - grid.clientHeight;
    grid.scrollTop = Math.max(lowest, Math.min(top, grid.scrollTop));
  }
  draw();
}

export function scrollToSection(section) {
  grid.scrollTop = rows.find((row) => row.section === section).top;
  moveTo(section.start);
}

/** The position that lies `steps` rows of thumbnails below the cursor, or above if negative. */
export function positionBelow(steps) {
  const tileRows = rows.filter(({ start, end }) => start < end);
  const from = tileRows.findIndex(({ end }) => end > view.cursor);
  if (from < 0) return 0;
  const to = tileRows[from + steps] ?? tileRows.at(steps < 0 ? 0 : -1);
  return Math.min(to.start + view.cursor - tileRows[from].start, to.end - 1);
}

export const rowsInSight = () =>
  Math.max(1, Math.floor(grid.clientHeight / rows.at(-1)?.height) || 1);

/** A click looks at a sample. Once anything is selected, clicks select too. */
function click(event) {
  const position = event.target.closest(".tile")?.position;
  if (position === undefined) return;
  if (event.shiftKey) return moveTo(position, { extend: true });
  const adds = event.ctrlKey || event.metaKey;
  // As in a file manager, a click and then a Ctrl-click select both.
  const earlier = adds && cursorWasClicked && view.selected.size === 0 ? [current()] : [];
  const selects = adds || view.selected.size > 0 || event.target.matches(".tick");
  const again = cursorWasClicked && position === view.cursor;
  moveTo(position);
  if (selects) toggle([...earlier, current()]);
  else if (again) enlarge(true);
  cursorWasClicked = !selects;
}

export function startGrid() {
  let cursor = view.cursor;
  let width = sheet.clientWidth;
  grid.onscroll = draw;
  grid.onclick = click;
  grid.classList.toggle("without-pictures", !review.pictures);
  on("shown", layOut);
  on("shown selection decisions", updateTiles);
  on("shown selection", () => {
    if (cursor === view.cursor) return;
    [cursor, cursorWasClicked] = [view.cursor, false];
    followCursor();
  });
  new ResizeObserver(() => {
    if (width === sheet.clientWidth) return draw();
    width = sheet.clientWidth;
    layOut();
  }).observe(grid);
}
