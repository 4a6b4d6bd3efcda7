// Fetches thumbnails as they are needed: first those on screen, and then those just beyond it.

import { ask } from "./requests.js";

// Browsers make six requests at once, and some must stay free for a picture that is opened.
const AT_ONCE = 4;

export class Thumbnails {
  #archives = new Map();
  #visible = new Set();
  #near = new Set();
  #running = 0;
  #paused = false;
  #observers = [this.#observer(this.#visible, "0px"), this.#observer(this.#near, "100% 0px")];

  // `done` is called with each archive once it has a `thumbnail` or a `fault`.
  constructor(done) {
    this.done = done;
  }

  watch(archive) {
    this.#archives.set(archive.tile, archive);
    for (const observer of this.#observers) observer.observe(archive.tile);
  }

  pause(paused) {
    this.#paused = paused;
    this.#fill();
  }

  #observer(tiles, rootMargin) {
    const note = (changes) => {
      for (const { target, isIntersecting } of changes) {
        if (isIntersecting && this.#archives.has(target)) tiles.add(target);
        else tiles.delete(target);
      }
      setTimeout(() => this.#fill()); // after the other observer has had its turn
    };
    return new IntersectionObserver(note, { rootMargin });
  }

  #fill() {
    while (!this.#paused && this.#running < AT_ONCE) {
      const tile = firstOf(this.#visible) ?? firstOf(this.#near);
      if (!tile) return;
      this.#load(this.#archives.get(tile));
    }
  }

  async #load(archive) {
    for (const tiles of [this.#archives, this.#visible, this.#near]) tiles.delete(archive.tile);
    for (const observer of this.#observers) observer.unobserve(archive.tile);
    this.#running++;
    try {
      const response = await ask("thumbnail", { key: archive.key });
      archive.thumbnail = URL.createObjectURL(await response.blob());
    } catch (fault) {
      archive.fault = fault;
    }
    this.#running--;
    this.done(archive);
    this.#fill();
  }
}

function firstOf(tiles) {
  let first;
  for (const tile of tiles) {
    if (!first || first.compareDocumentPosition(tile) & Node.DOCUMENT_POSITION_PRECEDING) {
      first = tile;
    }
  }
  return first;
}
