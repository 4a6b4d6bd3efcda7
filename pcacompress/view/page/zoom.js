// Zooms and moves the open picture, by wheel, mouse or fingers. The "stage" is the area that it is
// shown in. At a scale of 1, each pixel of the picture takes one pixel of the screen.

const LARGEST_SCALE = 32;
const SMALL_SIDE = 640; // to fit the window, a smaller picture may be enlarged up to this side
const SWIPE = 60; // how far a finger must move, in CSS pixels, to go to the next picture

export class Zoom {
  scale = 1;
  #size = [1, 1];
  #offset = [0, 0]; // of the picture's centre from the stage's
  #isFitted = true;
  #pointers = new Map();
  #swipeStart;

  // `changed` is called after each change, and `swiped` with -1 or 1.
  constructor(stage, image, changed, swiped) {
    Object.assign(this, { stage, image, changed, swiped });
    new ResizeObserver(() => this.#draw()).observe(stage);
    stage.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    stage.addEventListener("dblclick", (event) => this.toggle(this.#place(event)));
    stage.addEventListener("pointerdown", (event) => this.#press(event));
    stage.addEventListener("pointermove", (event) => this.#drag(event));
    stage.addEventListener("pointerup", (event) => this.#release(event));
    stage.addEventListener("pointercancel", (event) => this.#pointers.delete(event.pointerId));
  }

  get isFitted() {
    return this.#isFitted;
  }

  // A picture of the same size keeps the zoom, so that bands can be compared.
  resize(width, height) {
    if (width !== this.#size[0] || height !== this.#size[1]) this.#isFitted = true;
    this.#size = [width, height];
    this.#draw();
  }

  fit() {
    this.#isFitted = true;
    this.#draw();
  }

  toggle(around) {
    if (this.#isFitted) this.to(this.scale < 1 ? 1 : 2 * this.scale, around);
    else this.fit();
  }

  // The point `around`, measured from the stage's centre, stays where it is.
  to(scale, around = [0, 0]) {
    const fitted = this.#fitted();
    scale = Math.min(Math.max(scale, Math.min(fitted, 1)), Math.max(LARGEST_SCALE, fitted));
    this.#offset = around.map((at, axis) => at + ((this.#offset[axis] - at) * scale) / this.scale);
    this.#isFitted = Math.abs(scale / fitted - 1) < 0.001;
    this.scale = scale;
    this.#draw();
  }

  by(factor, around) {
    this.to(this.scale * factor, around);
  }

  pan(across, down) {
    this.#offset = [this.#offset[0] + across, this.#offset[1] + down];
    this.#draw();
  }

  #room() {
    return [this.stage.clientWidth, this.stage.clientHeight];
  }

  #fitted() {
    const most = Math.max(1, SMALL_SIDE / Math.max(...this.#size));
    const shares = this.#room().map((room, axis) => room / this.#size[axis]);
    return Math.min(...shares, most) * devicePixelRatio;
  }

  #draw() {
    const room = this.#room();
    if (!room[0] || !room[1]) return;
    if (this.#isFitted) this.scale = this.#fitted();
    const shown = this.#size.map((side) => Math.max((side * this.scale) / devicePixelRatio, 1));
    const corner = shown.map((side, axis) => {
      const slack = Math.max(side - room[axis], 0) / 2;
      this.#offset[axis] = Math.min(Math.max(this.#offset[axis], -slack), slack);
      return Math.round((room[axis] - side) / 2 + this.#offset[axis]);
    });
    const [width, height, left, top] = [...shown, ...corner].map((length) => `${length}px`);
    Object.assign(this.image.style, { width, height, left, top });
    this.image.classList.toggle("enlarged", this.scale >= 3);
    this.stage.classList.toggle("zoomed", !this.#isFitted);
    this.changed();
  }

  #place(event) {
    const box = this.stage.getBoundingClientRect();
    return [event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2];
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    // A pinch on a touchpad arrives as small turns of the wheel, with Ctrl held.
    this.by(2 ** (-pixels / (event.ctrlKey ? 100 : 400)), this.#place(event));
  }

  #press(event) {
    if (event.button) return;
    this.stage.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, this.#place(event));
    const maySwipe = this.#isFitted && this.#pointers.size === 1 && event.pointerType !== "mouse";
    this.#swipeStart = maySwipe ? event.clientX : undefined;
  }

  #drag(event) {
    const [before, now] = [this.#pointers.get(event.pointerId), this.#place(event)];
    if (!before) return;
    this.#pointers.set(event.pointerId, now);
    const other = [...this.#pointers.values()].find((place) => place !== now);
    if (!other) return this.pan(now[0] - before[0], now[1] - before[1]);
    const gap = (place) => Math.hypot(place[0] - other[0], place[1] - other[1]) || 1;
    this.by(gap(now) / gap(before), other);
  }

  #release(event) {
    this.#pointers.delete(event.pointerId);
    const moved = event.clientX - this.#swipeStart;
    if (Math.abs(moved) > SWIPE) this.swiped(-Math.sign(moved));
    this.#swipeStart = undefined;
  }
}
