// Shows one open picture. Its thumbnail stands in until a copy of the screen's size arrives, and
// the full size is fetched only when the zoom needs it.

import { showBand, showDetails, showParts } from "./details.js";
import { fetchDetails, fetchPicture, saveJpeg } from "./pictures.js";
import { byId, faultNodes } from "./text.js";
import { Zoom } from "./zoom.js";

const ZOOM_STEP = Math.SQRT2;
const PAN_STEP = 80; // CSS pixels for each press of a key
const SCREEN_SIDE = Math.min(
  Math.ceil(Math.max(screen.width, screen.height) * devicePixelRatio),
  4096,
);

export class Viewer {
  archive;
  #archives = [];
  #part; // {key, array, frame}: a new object for each picture that is wanted
  #details;
  #needsFullSize = false;
  #isLoading = false;
  #dialog = byId("viewer");
  #image = byId("picture");
  #zoom = new Zoom(byId("stage"), this.#image, () => this.#zoomed(), (step) => this.#step(step));

  // `moved` is called with each archive as it is shown.
  constructor(moved) {
    this.moved = moved;
    const clicks = {
      close: () => this.#dialog.close(),
      previous: () => this.#step(-1),
      next: () => this.#step(1),
      zoom: () => this.#zoom.toggle(),
      "zoom-in": () => this.#zoom.by(ZOOM_STEP),
      "zoom-out": () => this.#zoom.by(1 / ZOOM_STEP),
      "show-details": () => this.#toggleDetails(),
      save: () => this.#save(),
    };
    for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
    byId("band").addEventListener("input", () => this.#bandMoved());
    byId("array").addEventListener("change", ({ target }) => {
      this.#details = undefined;
      this.#request({ key: this.archive.key, array: target.value });
    });
    document.addEventListener("keydown", (event) => this.#dialog.open && this.#key(event));
  }

  open(archive, archives) {
    this.#archives = archives;
    if (!this.#dialog.open) this.#dialog.showModal();
    this.#show(archive);
  }

  #neighbour(step) {
    return this.#archives[this.#archives.indexOf(this.archive) + step];
  }

  #step(step) {
    if (this.#neighbour(step)) this.#show(this.#neighbour(step), step);
  }

  #show(archive, step = 1) {
    Object.assign(this, { archive, direction: step });
    this.#details = undefined;
    const place = [this.#archives.indexOf(archive) + 1, this.#archives.length];
    byId("name").textContent = archive.name;
    byId("place").textContent = place.map((number) => number.toLocaleString()).join(" of ");
    byId("previous").hidden = !this.#neighbour(-1);
    byId("next").hidden = !this.#neighbour(1);
    this.#image.hidden = true;
    this.#image.alt = archive.facts?.caption ?? archive.name;
    this.#zoom.fit();
    showDetails(archive);
    showParts({});
    if (!document.activeElement.offsetParent) byId("stage").focus(); // its control is now hidden
    this.moved(archive);
    this.#request({ key: archive.key });
  }

  // Only one picture is fetched at a time, so a held key or a dragged slider builds up no queue.
  async #request(part) {
    this.#part = part;
    this.#dialog.setAttribute("aria-busy", "true");
    this.#dialog.classList.remove("failed");
    this.#say("Decoding…");
    if (this.#isLoading) return;
    this.#isLoading = true;
    do {
      part = this.#part;
      await this.#load(part).catch((fault) => part === this.#part && this.#fail(fault));
    } while (part !== this.#part);
    this.#isLoading = false;
    this.#dialog.setAttribute("aria-busy", "false");
    const ahead = this.#neighbour(this.direction);
    if (!ahead) return;
    fetchDetails({ key: ahead.key });
    fetchPicture({ key: ahead.key }, SCREEN_SIDE);
  }

  async #load(part) {
    const details = await fetchDetails(part);
    if (part !== this.#part) return;
    if (!this.#details) this.#setUp(details);
    const side = this.#needsFullSize ? undefined : SCREEN_SIDE;
    const { url, stretch } = await fetchPicture(part, side);
    // While the slider moves, a band that it has passed is still worth showing.
    if (part.key !== this.#part.key || part.array !== this.#part.array) return;
    Object.assign(this.#image, { src: url, hidden: false });
    showDetails(this.archive, details, stretch);
    if (part === this.#part) this.#say();
  }

  #setUp(details) {
    this.#details = details;
    showDetails(this.archive, details);
    showParts(details);
    this.#zoom.resize(details.width, details.height);
    const standIn = this.#part.array === undefined && this.archive.thumbnail;
    Object.assign(this.#image, standIn ? { src: standIn, hidden: false } : { hidden: true });
  }

  #fail(fault) {
    this.#image.hidden = true;
    if (document.activeElement.closest("#tools")) byId("stage").focus();
    this.#dialog.classList.add("failed");
    this.#say(...faultNodes(fault));
  }

  #say(...nodes) {
    byId("message").replaceChildren(...nodes);
    byId("message").className = nodes.length > 1 ? "fault" : "waiting";
  }

  #zoomed() {
    const { scale, isFitted } = this.#zoom;
    byId("zoom").textContent = `${Math.round(100 * scale)}%`;
    const side = this.#details ? Math.max(this.#details.width, this.#details.height) : 0;
    const needed = !isFitted && Math.min(scale, 1) * side > SCREEN_SIDE;
    const isNew = needed && !this.#needsFullSize;
    this.#needsFullSize = needed;
    if (isNew) this.#request({ ...this.#part });
  }

  #bandMoved(step = 0) {
    if (byId("bands").hidden) return;
    byId("band").valueAsNumber += step;
    showBand();
    this.#request({ ...this.#part, frame: byId("band").valueAsNumber });
  }

  #toggleDetails() {
    const { hidden } = byId("details");
    byId("details").hidden = !hidden;
    byId("show-details").setAttribute("aria-pressed", hidden);
  }

  async #save() {
    const { key, array, frame } = this.#part;
    if (byId("save").ariaDisabled === "true") return;
    const stem = this.archive.name.replace(/\.[a-z]\w{1,4}$/i, "");
    const parts = [
      !byId("arrays").hidden && byId("array").selectedOptions[0].text,
      !byId("bands").hidden && byId("band").value,
    ];
    byId("save").ariaDisabled = "true";
    await saveJpeg({ key, array, frame }, [stem, ...parts].filter(Boolean).join(".")).catch(
      (fault) => this.#say(...faultNodes({ ...fault, label: "Not saved" })),
    );
    byId("save").ariaDisabled = "false";
  }

  #key(event) {
    const isTaken = event.target.matches("select") ||
      (event.target.matches("input") && /^(Arrow|Home|End)/.test(event.key));
    if (isTaken || event.altKey || event.ctrlKey || event.metaKey) return;
    const pans = {
      ArrowLeft: () => this.#zoom.pan(PAN_STEP, 0),
      ArrowRight: () => this.#zoom.pan(-PAN_STEP, 0),
      ArrowUp: () => this.#zoom.pan(0, PAN_STEP),
      ArrowDown: () => this.#zoom.pan(0, -PAN_STEP),
    };
    const hasBands = !byId("bands").hidden;
    const actions = {
      ArrowLeft: () => this.#step(-1),
      ArrowRight: () => this.#step(1),
      ArrowUp: hasBands && (() => this.#bandMoved(1)),
      ArrowDown: hasBands && (() => this.#bandMoved(-1)),
      "+": () => this.#zoom.by(ZOOM_STEP),
      "=": () => this.#zoom.by(ZOOM_STEP),
      "-": () => this.#zoom.by(1 / ZOOM_STEP),
      0: () => this.#zoom.fit(),
      1: () => this.#zoom.to(1),
      i: () => this.#toggleDetails(),
      s: () => this.#save(),
    };
    const action = (event.shiftKey && pans[event.key]) || actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
