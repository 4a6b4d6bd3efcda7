// Starts the page: connects the slider, buttons and keys that choose k, and shows the numbers.

const KEY_STEPS = {
  ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1,
  PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity,
};
const byId = (id) => document.getElementById(id);
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
const grouped = (number) => number.toLocaleString("en");

async function loadPictures(facts) {
  const png = new OriginalPng(fromBase64(byId("original").src.split(",")[1]));
  const [bytes, rgba] = await Promise.all([
    inflate(fromBase64(byId("factors").textContent)),
    png.values(facts.width, facts.height),
  ]);
  const canvases = Object.fromEntries(["rebuilt", "error", "component", "patch"].map((id) => [id, byId(id)]));
  return new Pictures(facts, unpack(bytes, facts), png, rgba, canvases);
}

// The slider runs from 0 to 1. Its scale is logarithmic, because the first ranks differ the most.
function sliderScale(top) {
  return {
    place: (k) => Math.log(k) / Math.log(Math.max(top, 2)),
    rank: (place) => Math.round(top ** place),
  };
}

// For each share of the variance, adds a tick on the slider and a button that jumps to its rank.
function addMarks(facts, scale, show) {
  for (const { share, k } of facts.marks) {
    const button = fromTemplate("mark");
    button.textContent = k ? `${share}: k = ${facts.figures[k - 1].k}` : `${share}: k > ${facts.figures.length}`;
    Object.assign(button, { disabled: !k, onclick: () => show(k) });
    byId("marks").append(button);
    if (k) byId("ticks").appendChild(fromTemplate("tick")).style.left = `${100 * scale.place(k)}%`;
  }
}

function addLegend(facts) {
  for (const name of facts.matrices) {
    const entry = fromTemplate("entry"), line = entry.querySelector("line"), { colour, dashes } = lineStyle(name);
    line.setAttribute("stroke", colour ?? "currentColor");
    line.setAttribute("stroke-dasharray", dashes.join(" "));
    entry.append(name);
    byId("legend").append(entry);
  }
}

function listenForKeys(step) {
  onkeydown = (event) => {
    if (!(event.key in KEY_STEPS) || event.altKey || event.ctrlKey || event.metaKey) return;
    // On a page too long for its window, the keys that scroll are left alone, except on the slider.
    const scrolls = document.documentElement.scrollHeight > innerHeight && !/Left|Right/.test(event.key);
    if (scrolls && event.target !== byId("k")) return;
    event.preventDefault();
    step(KEY_STEPS[event.key]);
  };
}

// Enlarged pixels stay sharp, and reduced ones are averaged.
function chooseSmoothing(facts) {
  for (const picture of document.querySelectorAll(".picture")) {
    const zoom = Math.min(picture.clientWidth / facts.width, picture.clientHeight / facts.height);
    picture.classList.toggle("enlarged", zoom >= 2);
  }
}

function writeFigures(facts, k, gain) {
  // With a rank for each channel, one step can add several components.
  const figures = { ...facts.figures[k - 1], added: facts.ranks ? "Just added" : `Component ${k}` };
  for (const place of document.querySelectorAll("[data-figure]")) {
    place.textContent = figures[place.dataset.figure];
  }
  byId("gain").textContent = gain ? `× ${gain}; grey is 0` : "none to show";
  const spoken = `k = ${figures.k}, ${figures["variance kept"]} of the variance, PSNR ${figures.PSNR}`;
  byId("k").setAttribute("aria-valuetext", spoken);
}

function fail(error) {
  Object.assign(byId("failure"), { hidden: false, textContent: `This browser cannot show the page: ${error}` });
}

async function start() {
  const facts = JSON.parse(byId("facts").textContent), top = facts.figures.length;
  const pictures = await loadPictures(facts), scale = sliderScale(top);
  const slider = byId("k"), spectrum = byId("spectrum");
  let wanted, rankAt, drawing = false, stale = false;

  async function draw(k) {
    writeFigures(facts, k, await pictures.draw(k));
    rankAt = drawSpectrum(spectrum, facts, k, pictures.factors.ranksAt(k));
    if (facts.spectra) drawBands(byId("bands"), facts.spectra[k - 1]);
    chooseSmoothing(facts);
    document.body.dataset.k = k;
  }

  // However fast the slider moves, only its latest place is drawn.
  async function redraw() {
    stale = true;
    if (drawing) return;
    drawing = true;
    while (stale) {
      stale = false;
      await draw(wanted).catch(fail);
      await new Promise(requestAnimationFrame);
    }
    drawing = false;
  }

  function show(k) {
    wanted = Math.min(Math.max(k, 1), top);
    slider.value = scale.place(wanted);
    return redraw();
  }
  const step = (by) => show(wanted + by);

  byId("count").textContent = grouped(facts.count);
  byId("bands").parentElement.hidden = !facts.spectra;
  byId("patch").parentElement.hidden = !facts.block;
  document.querySelector("main").classList.toggle("tall", facts.height > 1.15 * facts.width);
  addMarks(facts, scale, show);
  if (facts.matrices.length > 1) addLegend(facts);
  listenForKeys(step);
  slider.oninput = () => {
    wanted = scale.rank(slider.valueAsNumber);
    redraw();
  };
  byId("fewer").onclick = () => step(-1);
  byId("more").onclick = () => step(1);
  spectrum.onpointerdown = spectrum.onpointermove = (event) => {
    if (event.buttons && rankAt) show(rankAt(event.offsetX));
  };
  // The charts take their size and their colours from the page.
  onresize = redraw;
  for (const query of ["(prefers-color-scheme: dark)", "(forced-colors: active)"]) {
    matchMedia(query).onchange = redraw;
  }
  await show(facts.firstK);
  await pictures.sum.prepare(top);
}

start().catch(fail);
