// What the page says about a sample: the reason for its answer, and the reviewer's decision.

import { decisionOf, LEFT_OUT, nameOf, UNDECIDED } from "decisions.js";
import { count, percent } from "dom.js";
import { copySetOf, isAudit, isHeldOut, isStranger, neighboursOf, noun, review } from "review.js";

export const labelText = (code) => (code === review.unknown ? "none of these" : nameOf(code));
export const quoted = (code) => `“${labelText(code)}”`;

export function reasonFor(index) {
  const sentences = isAudit
    ? [aboutLabel(index), aboutCopies(index), aboutNeighbours(index)]
    : [aboutAnswer(index), isStranger(index) ? aboutGroup(index) : aboutNeighbours(index)];
  return sentences.filter(Boolean).join(" ");
}

/** The p-value is the share of known samples that would score no higher than this one. */
function aboutAnswer(index) {
  const p = review.pValue[index];
  const guess = quoted(review.guess[index]);
  const known = `${noun}s of the known classes`;
  const lessFamiliar = `it looks less familiar than ${roughly(1 - p)} ${known}`;
  if (isStranger(index)) {
    const answer = review.doubtful[index]
      ? "unknown, though it is a close call:"
      : "unknown because";
    return `This ${noun} is called ${answer} ${lessFamiliar}. The best guess would be ${guess}.`;
  }
  const answer = `This ${noun} is called ${guess}, the class that it fits best`;
  if (p < 0.1) return `${answer}, but ${lessFamiliar}.`;
  if (p < 0.5) return `${answer}, and it looks familiar enough to be accepted.`;
  return `${answer}, and it looks more familiar than most ${known}.`;
}

const roughly = (share) => (share > 0.985 ? "nearly all" : `${percent(share)} of the`);

function aboutGroup(index) {
  const group = review.group[index];
  if (group < 0) return `It is in no group of similar ${noun}s.`;
  const others = review.group.filter((other) => other === group).length - 1;
  return `It resembles the ${count(others, `other ${noun}`)} of group ${group}.`;
}

function aboutLabel(index) {
  const [label, guess] = [review.label[index], review.guess[index]];
  const given = `This ${noun} is labelled ${quoted(label)}`;
  if (isHeldOut(index)) return `${given}. It is a test ${noun}, so it is never saved for training.`;
  if (!review.doubtful[index]) return `${given}, and the audit found no strong reason to doubt it.`;
  if (guess === label) return `${given}, but it fits that class poorly.`;
  return `${given}, but it looks more like the ${noun}s labelled ${quoted(guess)}.`;
}

function aboutCopies(index) {
  const others = copySetOf(index).filter((other) => other !== index);
  if (others.length === 0) return "";
  const rival = others.find((other) => review.label[other] !== review.label[index]);
  const across = others.some((other) => isHeldOut(other) !== isHeldOut(index));
  return [
    `It has ${count(others.length, "copy", "copies")}.`,
    rival === undefined ? "" : ` One is labelled ${quoted(review.label[rival])}.`,
    across ? " Being in both training and test, it makes the model look better than it is." : "",
  ].join("");
}

function aboutNeighbours(index) {
  const labels = neighboursOf(index).map(({ label }) => label);
  if (labels.length < 2) return "";
  const votes = (code) => labels.filter((label) => label === code).length;
  const leader = labels.reduce((a, b) => (votes(b) > votes(a) ? b : a), review.label[index]);
  const nearest = `${labels.length} nearest ${isAudit ? "" : "training "}${noun}s`;
  if (votes(leader) === labels.length) return `Its ${nearest} are all ${quoted(leader)}.`;
  const only = 2 * votes(leader) < labels.length && leader === review.label[index] ? "only " : "";
  return `Of its ${nearest}, ${only}${count(votes(leader), "is", "are")} ${quoted(leader)}.`;
}

/** The decision on a sample as {kind, mark, text}, or null if there is none. */
export function describeDecision(index) {
  const code = decisionOf(index);
  if (code === UNDECIDED) return null;
  if (code === LEFT_OUT) return { kind: "left-out", mark: "✕", text: "left out" };
  if (code === review.unknown) return { kind: "stranger", mark: "✕", text: labelText(code) };
  if (code === review.label[index]) return { kind: "confirmed", mark: "✓", text: nameOf(code) };
  return { kind: "relabelled", mark: "→", text: nameOf(code) };
}

/** The line under a thumbnail until it is decided. */
export function captionFor(index, section) {
  const [label, guess] = [review.label[index], review.guess[index]];
  if (section.kind === "doubtful" && guess !== label) return `${nameOf(label)} → ${nameOf(guess)}?`;
  if (isAudit && section.kind !== "class") return nameOf(label);
  if (!review.pictures) return isStranger(index) ? `${nameOf(guess)}?` : nameOf(label);
  return review.names[index].split(review.separator).pop();
}

export const SECTION_HINTS = {
  group: "Unknown, and alike. Perhaps a new class.",
  loners: "Unknown, and unlike each other.",
  doubtful: "The given label, and the one that fits better.",
  conflicts: `One ${noun} with different labels.`,
  leaks: `A test on these ${noun}s is too easy.`,
  copies: `The same ${noun} more than once.`,
};
