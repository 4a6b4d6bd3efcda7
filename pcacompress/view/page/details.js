// Fills in the panel beside an open picture, and the controls that choose its array and its band.

import { byId, dateText, element, sentence } from "./text.js";

const figure = (value) => String(Number(value.toPrecision(5)));

function row([term, text]) {
  return element("div", "", element("dt", "", term), element("dd", "", text));
}

export function showDetails(archive, details = archive.facts ?? {}, stretch = null) {
  const { taken, width, height, frames, dtype, method, guarantee } = details;
  const units = details.arrays?.[details.array]?.units ?? "";
  const rows = {
    Caption: details.caption,
    Taken: taken && dateText(taken, true),
    Camera: details.camera,
    Keywords: details.keywords?.join(", "),
    Folder: archive.folder,
    Size: width && `${width} × ${height} pixels${frames > 1 ? `, ${frames} bands` : ""}`,
    Samples: dtype !== "uint8" && dtype,
    "Black to white": stretch && `${figure(stretch[0])} to ${figure(stretch[1])} ${units}`,
    Archive: method && `${details.size}, by ${method}`,
    Guarantee: guarantee && sentence(guarantee),
    Source: details.source,
  };
  const items = Object.entries(rows).filter(([, text]) => text);
  byId("facts").replaceChildren(...items.map(row));
}

export function showParts({ arrays = [], array, frames = 0 }, frame = Math.floor(frames / 2)) {
  byId("arrays").hidden = arrays.length < 2;
  byId("bands").hidden = frames < 2;
  byId("parts").hidden = arrays.length < 2 && frames < 2;
  byId("array").replaceChildren(...arrays.map(({ name }, index) => new Option(name, index)));
  byId("array").value = array;
  Object.assign(byId("band"), { max: Math.max(frames - 1, 0), value: frame });
  showBand();
}

export function showBand() {
  byId("band-text").textContent = `${byId("band").value} of 0–${byId("band").max}`;
}
