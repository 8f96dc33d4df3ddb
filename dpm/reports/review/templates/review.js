// What Python wrote into the page. A sample is known by its index, and a label by its code.
//
//   kind, id           "triage" or "audit", and the key under which decisions are stored
//   folder, names      sample i is the file folder + names[i]; numeric rows have no folder
//   labels, unknown    the name of each code, and the code of "none of these" (or null)
//   label, guess       by sample: the answer or given label, and the best guess or suggestion
//   doubtful           by sample: 1 if it deserves a look
//   sections           [{kind, title, members, label}], in the order shown
//   nearest            {indices, similarities}: into `examples`, or in an audit into the samples
//   map                {points, training, trainingLabel}, in the unit square
//   pictures           the packs, and each sample's slot in them; the examples' slots follow
//   command, skipped   how to train on the saved table, and the files that could not be read
//   triage only        pValue, group, strangers [share, low, high], acceptedError, examples
//   audit only         copySet, heldOut

import { byId, groupBy } from "dom.js";

export const review = JSON.parse(byId("review").textContent);

export const isAudit = review.kind === "audit";
export const noun = review.pictures ? "photo" : "row";
export const samples = review.names.map((_, index) => index);

export const isHeldOut = (index) => isAudit && review.heldOut[index] === 1;
export const isStranger = (index) => !isAudit && review.label[index] === review.unknown;

export const holdsCopies = ({ kind }) => ["conflicts", "leaks", "copies"].includes(kind);

const copies = review.sections.filter(holdsCopies).flatMap(({ members }) => members);
const bySet = groupBy(copies, (index) => review.copySet[index]);
export const copySets = [...bySet.values()];

/** A sample's set of copies, itself included. It is empty if there are no copies. */
export const copySetOf = (index) => bySet.get(review.copySet?.[index]) ?? [];

/** The nearest training examples of a sample, as {name, label, similarity, slot, index}. */
export function neighboursOf(sample) {
  const { nearest, pictures } = review;
  const source = review.examples ?? review;
  return (nearest?.indices[sample] ?? []).flatMap((index, rank) => {
    if (index < 0) return [];
    return {
      name: source.names[index],
      label: source.label[index],
      similarity: nearest.similarities[sample][rank],
      slot: isAudit ? pictures?.slot[index] : samples.length + index,
      index: isAudit ? index : undefined,
    };
  });
}
