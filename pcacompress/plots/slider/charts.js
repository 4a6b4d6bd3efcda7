// Draws the page's two charts: the singular values, and a cube's component across its bands.

// These colours show on white and on black. The dashes help readers who cannot tell them apart.
const RED = "#e0483e", GREEN = "#1f9d55", BLUE = "#3b7ff0";
const LINE_STYLES = {
  red: { colour: RED }, green: { colour: GREEN, dashes: [7, 3] }, blue: { colour: BLUE, dashes: [2, 3] },
  Cr: { colour: RED, dashes: [7, 3] }, Cb: { colour: BLUE, dashes: [2, 3] },
};
const lineStyle = (name) => ({ dashes: [], ...LINE_STYLES[name] });

// Clears a canvas and matches it to the screen's resolution, for drawing in CSS pixels. The ink is
// the page's text colour, so it follows the dark and high-contrast modes.
function blank(canvas) {
  const width = canvas.clientWidth, height = canvas.clientHeight;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  const { fontSize, color: ink } = getComputedStyle(canvas), em = 0.8 * parseFloat(fontSize);
  const faint = (share) => `color-mix(in srgb, ${ink} ${share}%, transparent)`;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `${em}px system-ui, sans-serif`;
  pen.textBaseline = "middle";
  pen.fillStyle = ink;
  return { pen, width, height, em, ink, faint };
}

function stroke(pen, points, colour, lineWidth, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth, lineJoin: "round" });
  pen.setLineDash(dashes);
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
  pen.stroke();
}

function label(pen, text, x, y, textAlign) {
  pen.textAlign = textAlign;
  pen.fillText(text, x, y);
}

function powerText(exponent) {
  return Math.abs(exponent) <= 3 ? String(Number(`1e${exponent}`)) : `1e${exponent}`;
}

// Plots the singular values on logarithmic axes, and marks k. Returns a function that gives the
// rank at a horizontal position on the chart.
function drawSpectrum(canvas, facts, k, ranks) {
  const { pen, width, height, em, ink, faint } = blank(canvas);
  const top = facts.figures.length, span = Math.log(Math.max(top, 2));
  const logs = facts.singularValues.flat().filter((value) => value > 0).map(Math.log10);
  const high = logs.length ? Math.ceil(logs.reduce((a, b) => Math.max(a, b))) : 1;
  const low = Math.max(Math.floor(logs.reduce((a, b) => Math.min(a, b), high - 1)), high - 7);
  const left = 3.2 * em, right = width - em, ceiling = 0.6 * em, floor = height - 1.6 * em;
  const x = (rank) => left + (Math.log(rank) / span) * (right - left);
  const y = (log) => floor - (Math.max(log - low, 0) / (high - low)) * (floor - ceiling);

  pen.fillStyle = `${BLUE}26`;
  pen.fillRect(left, ceiling, x(k) - left, floor - ceiling);
  pen.fillStyle = ink;
  const stride = Math.max(1, Math.ceil((1.3 * em) / Math.max(y(low) - y(low + 1), 1)));
  for (let exponent = high; exponent >= low; exponent -= stride) {
    stroke(pen, [[left, y(exponent)], [right, y(exponent)]], faint(18), 1);
    label(pen, powerText(exponent), left - 0.5 * em, y(exponent), "right");
  }
  for (const rank of top < 40 ? [1, 2, 5, 10, 20] : [1, 10, 100, 1000]) {
    if (rank > top) break;
    stroke(pen, [[x(rank), ceiling], [x(rank), floor]], faint(18), 1);
    label(pen, rank > 1 ? rank : "k = 1", x(rank), floor + em, "center");
  }
  // Each label has a line of its own, high up, where a falling curve leaves room.
  facts.marks.forEach(({ share, k: rank }, index) => {
    if (!rank) return;
    stroke(pen, [[x(rank), ceiling], [x(rank), floor]], faint(60), 1, [3, 3]);
    const fitsRight = width - x(rank) > 2.6 * em, level = ceiling + (0.1 + index) * em;
    label(pen, share, x(rank) + (fitsRight ? 0.2 : -0.2) * em, level, fitsRight ? "left" : "right");
  });
  stroke(pen, [[x(k), ceiling], [x(k), floor]], ink, em / 9);
  facts.singularValues.forEach((values, matrix) => {
    const { colour = ink, dashes } = lineStyle(facts.matrices[matrix]);
    const points = values.map((value, index) => [x(index + 1), y(Math.log10(value))]);
    stroke(pen, points, colour, em / 7, dashes);
    if (!ranks[matrix]) return;
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(...points[ranks[matrix] - 1], em / 3, 0, 2 * Math.PI);
    pen.fill();
  });
  return (across) => Math.round(Math.exp(((across - left) / (right - left)) * span));
}

function drawBands(canvas, weights) {
  const { pen, width, height, em, ink, faint } = blank(canvas);
  const low = Math.min(0, ...weights), high = Math.max(0, ...weights);
  const y = (weight) => 2 + ((high - weight) / (high - low || 1)) * (height - 1.2 * em - 4);
  stroke(pen, [[0, y(0)], [width, y(0)]], faint(18), 1);
  stroke(pen, weights.map((w, band) => [((band + 0.5) / weights.length) * width, y(w)]), ink, em / 9);
  label(pen, "weight in each band", width / 2, height - 0.6 * em, "center");
}
