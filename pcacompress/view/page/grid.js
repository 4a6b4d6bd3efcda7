// The grid of thumbnails, with a heading for each folder. The whole grid is one stop for the Tab
// key, and the arrow keys move within it.

import { counted, dateText, element, sentence } from "./text.js";

export class Grid {
  shown = [];
  #current;
  #layout = "";

  constructor(main) {
    this.main = main;
    main.addEventListener("keydown", (event) => this.#move(event));
    main.addEventListener("focusin", (event) => this.#makeCurrent(event.target));
  }

  show(groups, emptyText) {
    const layout = [...groups].map(([name, own]) => [name, own.map((one) => one.key)]).join();
    if (groups.size && layout === this.#layout) return;
    const hadFocus = this.main.contains(document.activeElement);
    this.#layout = layout;
    this.shown = [...groups.values()].flat();
    this.main.replaceChildren();
    for (const [folder, archives] of groups) this.main.append(section(folder, archives));
    if (!groups.size) this.main.append(element("p", "empty", emptyText));
    if (!hadFocus || !this.#current?.isConnected) this.#makeCurrent(this.shown[0]?.tile);
    if (hadFocus) this.#current?.focus({ preventScroll: true });
  }

  focus(tile = this.#current) {
    tile?.focus({ preventScroll: true });
    tile?.scrollIntoView({ block: "nearest" });
  }

  #makeCurrent(tile) {
    if (this.#current) this.#current.tabIndex = -1;
    this.#current = tile;
    if (tile) tile.tabIndex = 0;
  }

  #move(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const tiles = this.shown.map((archive) => archive.tile);
    const at = tiles.indexOf(event.target);
    const find = {
      ArrowLeft: () => tiles[at - 1],
      ArrowRight: () => tiles[at + 1],
      ArrowUp: () => inNextRow(tiles, at, -1),
      ArrowDown: () => inNextRow(tiles, at, 1),
      Home: () => tiles[0],
      End: () => tiles.at(-1),
    }[event.key];
    if (!find || at < 0) return;
    event.preventDefault();
    this.focus(find());
  }
}

function section(folder, archives) {
  const tiles = element("div", "tiles");
  for (const archive of archives) tiles.append(archive.tile);
  if (!folder) return element("section", "", tiles);
  const count = element("small", "", counted(archives.length, "picture"));
  return element("section", "", element("h2", "", element("bdi", "", folder), " ", count), tiles);
}

// The tile in the row above or below that is nearest to this one's column.
function inNextRow(tiles, at, step) {
  const { offsetTop, offsetLeft } = tiles[at];
  const distance = (tile) => Math.abs(tile.offsetLeft - offsetLeft);
  while (tiles[at]?.offsetTop === offsetTop) at += step;
  let best = tiles[at];
  for (; best && tiles[at]?.offsetTop === best.offsetTop; at += step) {
    if (distance(tiles[at]) < distance(best)) best = tiles[at];
  }
  return best;
}

export function makeTile(archive, open) {
  const parts = [["thumbnail"], ["name", archive.name], ["date"]];
  const tile = element("button", "tile", ...parts.map((part) => element("span", ...part)));
  tile.tabIndex = -1;
  tile.title = archive.name;
  tile.addEventListener("click", () => open(archive));
  return tile;
}

// Adds an archive's date, thumbnail or fault to its tile, once they have arrived.
export function updateTile({ tile, name, facts, thumbnail, fault = facts?.fault }) {
  const [box, , date] = tile.children;
  if (facts?.taken) date.textContent = dateText(facts.taken);
  if (fault) {
    box.replaceChildren(element("strong", "fault", fault.label));
    tile.title = `${name}\n${sentence(fault.message)}`;
  } else if (thumbnail && !box.firstChild) {
    box.append(Object.assign(new Image(), { src: thumbnail, alt: "", draggable: false }));
  }
}
