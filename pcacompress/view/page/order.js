// Filters, groups and sorts the archives for the grid.

import { folded } from "./text.js";

const collator = new Intl.Collator(undefined, { numeric: true });

export function byName(a, b) {
  return collator.compare(a.folder, b.folder) || collator.compare(a.name, b.name);
}

function matches(archive, words) {
  const { keywords = [], caption, camera, taken } = archive.facts ?? {};
  const texts = [archive.folder, archive.name, ...keywords, caption, camera, taken?.slice(0, 10)];
  const text = folded(texts.join("\n"));
  return words.every((word) => text.includes(word));
}

// Pictures without a date go last either way.
function byDate(direction) {
  return (a, b) => {
    const [first, second] = [a.facts?.taken, b.facts?.taken];
    if (!first || !second) return !first - !second;
    return direction * ((first > second) - (first < second));
  };
}

// Returns a map from each heading to the archives under it. `archives` must be sorted by name.
export function arranged(archives, { filter, order, grouped }) {
  const words = folded(filter).split(/\s+/).filter(Boolean);
  const groups = new Map();
  for (const archive of archives) {
    if (words.length && !matches(archive, words)) continue;
    const heading = grouped ? archive.folder : "";
    if (!groups.has(heading)) groups.set(heading, []);
    groups.get(heading).push(archive);
  }
  if (order !== "name") {
    for (const group of groups.values()) group.sort(byDate(order === "oldest" ? 1 : -1));
  }
  return groups;
}
