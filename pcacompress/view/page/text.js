// Builds elements and formats text. Text from an archive is inserted as text, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function faultNodes(fault) {
  return [element("strong", "", fault.label), element("span", "", sentence(fault.message))];
}

export function sentence(text) {
  return text.startsWith("pcacompress") ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

export function counted(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "short", timeZone: "UTC" });

// Formats a date as the camera's clock showed it, whatever the viewer's time zone.
export function dateText(taken, withTime = false) {
  const hasTime = taken.length > 10;
  const date = new Date(hasTime ? `${taken.slice(0, 19)}Z` : taken);
  if (Number.isNaN(date.getTime())) return taken;
  return DAY.format(date) + (hasTime && withTime ? `, ${TIME.format(date)}` : "");
}

// Removes case and accents, so that the filter ignores them.
export function folded(text) {
  return text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
}
