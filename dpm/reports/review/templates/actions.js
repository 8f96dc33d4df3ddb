// The decisions that a reviewer can make, and the bar that offers them.

import * as decisions from "decisions.js";
import { decisionOf, LEFT_OUT, UNDECIDED } from "decisions.js";
import { byId, count, element, number, on, say } from "dom.js";
import { pickLabel } from "picker.js";
import { copySetOf, isAudit, isHeldOut, noun, review } from "review.js";
import { current, moveTo, reveal, select, targets, view } from "view.js";
import { quoted } from "words.js";

/** Decide, and go on to the sample that follows. `report` words it, given "3 photos". */
function decide(chosen, choose, report, { advance = true } = {}) {
  const indices = chosen.filter((index) => !isHeldOut(index));
  if (indices.length === 0) return say(chosen.length ? `Test ${noun}s cannot be changed.` : "");
  const these = new Set(chosen);
  const after = these.has(current())
    ? view.shown.findIndex((i, at) => at > view.cursor && !these.has(i))
    : -1;
  const text = report(count(indices.length, noun));
  select([]);
  if (advance && after >= 0) moveTo(after);
  decisions.decide(indices, choose, text);
  say(`${text}.`);
}

const confirm = (chosen) =>
  decide(
    chosen,
    (i) => review.label[i],
    (some) => `Confirmed ${some}`,
  );

function takeGuess(chosen) {
  const guess = isAudit ? "suggested label" : "best guess";
  decide(
    chosen,
    (i) => review.guess[i],
    (some) => `Gave ${some} the ${guess}`,
  );
}

function label(chosen, code) {
  decide(
    chosen,
    () => code,
    (some) => `Labelled ${some} ${quoted(code)}`,
  );
}

function relabel(chosen, { asNew = false } = {}) {
  const some = count(chosen.length, noun);
  const title = asNew ? `Name a new class for ${some}` : `Choose a label for ${some}`;
  pickLabel({ title, asNew, likely: review.guess[chosen[0]] }, (code) => label(chosen, code));
}

const nameClass = (chosen) => relabel(chosen, { asNew: true });
const reject = (chosen) => label(chosen, review.unknown);
const leaveOut = (chosen) =>
  decide(
    chosen,
    () => LEFT_OUT,
    (some) => `Left out ${some}`,
  );

function clear(chosen) {
  decide(
    chosen,
    () => UNDECIDED,
    (some) => `Cleared the decision on ${some}`,
    { advance: false },
  );
}

/** Of each set keep one: a test sample, or else one that the reviewer kept, or else the first. */
function leaveOutCopies(chosen) {
  const keeperOf = (set) =>
    set.find(isHeldOut) ??
    set.find((index) => decisionOf(index) >= 0) ??
    set.find((index) => decisionOf(index) === UNDECIDED);
  const spare = chosen.filter((index) => index !== keeperOf(copySetOf(index)));
  leaveOut(spare.filter((index) => !decisions.isDecided(index)));
}

/** A button for a whole section never overrules what was decided one by one. */
const forUndecided = (action) => (members) => {
  const rest = members.filter((index) => !decisions.isDecided(index));
  return rest.length ? action(rest) : say("All of these are decided. Select them to change that.");
};

export const SECTION_ACTIONS = {
  group: { text: "Name this group", run: forUndecided(nameClass) },
  class: isAudit ? null : { text: "Confirm the rest", run: forUndecided(confirm) },
  leaks: { text: "Leave out of training", run: forUndecided(leaveOutCopies) },
  copies: { text: "Keep one of each", run: forUndecided(leaveOutCopies) },
};

export const ACTIONS = [
  { key: "c", text: isAudit ? "Keep label" : "Confirm", run: confirm },
  { key: "b", text: isAudit ? "Better label" : "Best guess", run: takeGuess },
  { key: "l", text: "Relabel", run: relabel },
  { key: "n", text: "New class", run: nameClass },
  isAudit
    ? { key: "x", text: "Leave out", run: leaveOut }
    : { key: "x", text: "None of these", run: reject },
  { key: "u", text: "Undecide", run: clear },
];

export function perform(action) {
  if (targets().length) action.run(targets());
}

function retrace(step, verb) {
  if (!step) return;
  if (view.shown.includes(step.indices[0])) reveal(step.indices[0]);
  say(`${verb}: ${step.text}.`);
}

export const undo = () => retrace(decisions.undo(), "Undone");
export const redo = () => retrace(decisions.redo(), "Redone");

export function startActions() {
  const buttons = ACTIONS.map((action) => {
    const key = element("kbd", { ariaHidden: "true" }, action.key.toUpperCase());
    return element("button", { onclick: () => perform(action) }, action.text, key);
  });
  byId("actions").append(...buttons);
  byId("undo").onclick = undo;
  byId("redo").onclick = redo;
  byId("deselect").onclick = () => select([]);

  on("shown selection decisions", () => {
    const { size } = view.selected;
    byId("target").textContent = size ? `${number(size)} selected` : `This ${noun}`;
    byId("deselect").hidden = size === 0;
    document.body.classList.toggle("selecting", size > 0);
    for (const button of buttons) button.disabled = view.shown.length === 0;
    byId("undo").disabled = !decisions.canUndo();
    byId("redo").disabled = !decisions.canRedo();
  });
}
