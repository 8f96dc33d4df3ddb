// The sample under the cursor: a larger view, the reason for its answer, and its neighbours.

import { byId, element, on } from "dom.js";
import { showPicture } from "pictures.js";
import { copySetOf, isAudit, neighboursOf, noun, review } from "review.js";
import { current, reveal } from "view.js";
import { describeDecision, labelText, reasonFor } from "words.js";

const MOST_COPIES_SHOWN = 12;

export const isEnlarged = () => document.body.classList.contains("enlarged");
export const enlarge = (wanted) => document.body.classList.toggle("enlarged", wanted);

function show(index) {
  const name = review.names[index];
  // A new frame each time, so that a picture which arrives late cannot pass for this one.
  const frame = element("div.picture");
  byId("large").replaceChildren(frame);
  showPicture(frame, review.pictures?.slot[index], name, { large: true });
  byId("details-name").textContent = name;
  byId("reason").textContent = reasonFor(index);

  const copies = copySetOf(index)
    .filter((other) => other !== index)
    .slice(0, MOST_COPIES_SHOWN)
    .map((other) => ({
      index: other,
      name: review.names[other],
      label: review.label[other],
      slot: review.pictures?.slot[other],
    }));
  byId("related").replaceChildren(
    ...gallery("Copies", copies),
    ...gallery(`Nearest ${isAudit ? "" : "training "}${noun}s`, neighboursOf(index)),
  );
  if (!review.nearest) {
    byId("related").append(element("p.faint", {}, `The model kept no training ${noun}s to show.`));
  }
}

function gallery(title, items) {
  if (items.length === 0) return [];
  return [element("h3", {}, title), element("div.gallery", {}, ...items.map(card))];
}

function card({ index, name, label, slot, similarity }) {
  const frame = element("div.picture");
  showPicture(frame, slot, name);
  const caption = element(
    "span.caption",
    {},
    element("span.name", {}, labelText(label)),
    element("span.faint", { title: "Similarity" }, similarity?.toFixed(2)),
  );
  if (index === undefined) return element("div.card", { title: name }, frame, caption);
  return element("button.card", { title: name, onclick: () => reveal(index) }, frame, caption);
}

export function startDetails() {
  let shown;
  byId("large").hidden = !review.pictures;
  byId("large").onclick = () => enlarge(!isEnlarged());
  byId("close-details").onclick = () => enlarge(false);
  byId("open-details").onclick = () => enlarge(true);
  on("shown selection decisions", () => {
    const index = current();
    byId("details").classList.toggle("empty", index === undefined);
    if (index === undefined) return enlarge(false);
    if (index !== shown) show(index);
    shown = index;
    const decision = describeDecision(index);
    byId("decision").dataset.decision = decision?.kind ?? "";
    byId("decision").textContent = decision ? `Your decision: ${decision.text}` : "";
  });
}
