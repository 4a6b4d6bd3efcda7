// Fetches large pictures, and keeps the latest few so that going back and forth is immediate.

import { ask, askJson } from "./requests.js";

const KEPT = 12; // how many replies are kept
const kept = new Map();

function remembered(name, make) {
  const promise = kept.get(name) ?? make();
  kept.delete(name);
  kept.set(name, promise);
  promise.catch(() => kept.delete(name));
  if (kept.size > KEPT) {
    const [oldest, dropped] = kept.entries().next().value;
    kept.delete(oldest);
    dropped.then(({ url }) => url && URL.revokeObjectURL(url), () => {});
  }
  return promise;
}

export function fetchDetails({ key, array }) {
  return remembered(`details ${key} ${array}`, () => askJson("details", { key, array }));
}

// Fetches a picture with no side longer than `side`, or at full size if that is not given. The
// picture is ready to draw when the promise resolves.
export function fetchPicture({ key, array, frame }, side) {
  return remembered(`picture ${key} ${array} ${frame} ${side}`, async () => {
    const response = await ask("picture", { key, array, frame, side });
    const image = Object.assign(new Image(), { src: URL.createObjectURL(await response.blob()) });
    await image.decode().catch(() => {}); // browsers refuse this for very large pictures
    return { url: image.src, stretch: JSON.parse(response.headers.get("Stretch")) };
  });
}

export async function saveJpeg(part, name) {
  const href = URL.createObjectURL(await (await ask("jpeg", part)).blob());
  Object.assign(document.createElement("a"), { href, download: `${name}.jpg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
