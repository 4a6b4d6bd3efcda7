// The pictures at the slider's k, and the ways to move it.

const GREY = 128;
const STRETCH = 40; // the shades that a component's root mean square is stretched to
const KEY_STEPS = {
  ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1,
  PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity,
};
const byId = (id) => document.getElementById(id);

class Pictures {
  constructor(facts, factors) {
    Object.assign(this, { facts, factors, sum: new Sum(factors) });
    const { width, height } = facts;
    this.panels = ["rebuilt", "error", "component"].map((id) => {
      const pen = Object.assign(byId(id), { width, height }).getContext("2d");
      const image = new ImageData(width, height);
      return { pen, image, words: new Uint32Array(image.data.buffer) };
    });
    const reader = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
    reader.drawImage(byId("original"), 0, 0);
    const rgba = reader.getImageData(0, 0, width, height).data;
    const planes = () => facts.channels.map(() => new Uint8ClampedArray(width * height));
    this.original = planes();
    this.original.forEach((plane, channel) => {
      for (let at = 0; at < plane.length; at++) plane[at] = rgba[4 * at + channel];
    });
    this.shades = this.panels.map(planes);
  }

  draw(k) {
    const { left, right, cover, backdrop } = this.factors;
    const [rebuilt, error, component] = this.shades;
    const meanSquare = (vector) => vector.reduce((sum, value) => sum + value * value, 0) / vector.length;
    const power = left.reduce((sum, own, c) => sum + meanSquare(own(k)) * meanSquare(right[c](k)), 0);
    // A cube's scores are shown with their own sign, whatever their weight in this band.
    const sign = this.facts.spectra ? Math.sign(left[0](k)[0]) : 1;
    const stretch = power && (sign * STRETCH) / Math.sqrt(power / left.length);
    this.sum.at(k).forEach((plane, c) => {
      rebuilt[c].set(plane);
      outerProduct(component[c], left[c](k), right[c](k), stretch);
      if (cover) [rebuilt[c], component[c]].forEach((own) => blend(own, cover[c], backdrop[c]));
      difference(error[c], this.original[c], rebuilt[c], this.facts.errorGain);
    });
    this.panels.forEach(({ pen, image, words }, index) => {
      interleave(words, ...this.shades[index]);
      pen.putImageData(image, 0, 0);
    });
  }
}

function outerProduct(shades, left, right, gain) {
  for (let row = 0, at = 0; row < left.length; row++) {
    const weight = left[row] * gain;
    for (let i = 0; i < right.length; i++) shades[at++] = GREY + weight * right[i];
  }
}

function blend(shades, cover, backdrop) {
  for (let at = 0; at < shades.length; at++) shades[at] = (shades[at] * cover[at]) / 255 + backdrop[at];
}

function difference(shades, original, rebuilt, gain) {
  for (let at = 0; at < shades.length; at++) shades[at] = GREY + gain * (original[at] - rebuilt[at]);
}

function interleave(words, red, green = red, blue = red) {
  for (let at = 0; at < words.length; at++) {
    words[at] = red[at] | (green[at] << 8) | (blue[at] << 16) | (255 << 24);
  }
}

// Enlarged pixels stay sharp, and reduced ones are averaged.
function chooseSmoothing(facts) {
  for (const picture of document.querySelectorAll(".picture")) {
    const zoom = Math.min(picture.clientWidth / facts.width, picture.clientHeight / facts.height);
    picture.classList.toggle("enlarged", zoom >= 2);
  }
}

async function start() {
  const facts = JSON.parse(byId("facts").textContent), top = facts.figures.length;
  const [bytes] = await Promise.all([inflate(byId("factors").textContent), byId("original").decode()]);
  const pictures = new Pictures(facts, unpack(bytes, facts));
  const slider = byId("k"), spectrum = byId("spectrum");
  let rankAt, frame = 0;

  function draw() {
    const k = slider.valueAsNumber;
    frame = 0;
    for (const place of document.querySelectorAll("[data-figure]")) {
      place.textContent = facts.figures[k - 1][place.dataset.figure];
    }
    pictures.draw(k);
    rankAt = drawSpectrum(spectrum, facts, k);
    if (facts.spectra) drawBands(byId("bands").firstElementChild, facts.spectra[k - 1]);
    chooseSmoothing(facts);
    document.body.dataset.k = k;
  }

  // However fast the slider moves, only its latest place is drawn.
  function show(k) {
    slider.value = Math.min(Math.max(k, 1), top);
    frame ||= requestAnimationFrame(draw);
  }
  const step = (by) => show(slider.valueAsNumber + by);

  byId("top").textContent = slider.max = top;
  byId("gain").textContent = facts.errorGain;
  byId("bands").hidden = !facts.spectra;
  document.querySelector("main").classList.toggle("tall", facts.height > 1.15 * facts.width);
  slider.value = facts.firstK;
  slider.oninput = onresize = () => step(0);
  byId("fewer").onclick = () => step(-1);
  byId("more").onclick = () => step(1);
  spectrum.onpointerdown = spectrum.onpointermove = (event) => {
    if (event.buttons) show(rankAt(event.offsetX));
  };
  onkeydown = (event) => {
    if (!(event.key in KEY_STEPS) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    step(KEY_STEPS[event.key]);
  };
  draw();
  await pictures.sum.prepare(top);
}

start().catch((error) => {
  Object.assign(byId("failure"), { hidden: false, textContent: `This browser cannot show the page: ${error}` });
});
