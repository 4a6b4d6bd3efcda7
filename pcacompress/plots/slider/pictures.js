// Draws the rebuilt picture, its error, and the component that was added last.

const GREY = 128;
const STRETCH = 40; // a component or an error is amplified to this RMS, in shades of 0 to 255
const MOST_GAIN = 64; // enough to make an error of one shade easy to see

// A canvas, and the 8-bit channels that it is to show.
class Panel {
  constructor(canvas, width, height, channels, colorSpace = "srgb") {
    this.pen = Object.assign(canvas, { width, height }).getContext("2d", { colorSpace });
    this.image = new ImageData(width, height);
    this.shades = several(channels, () => new Uint8ClampedArray(width * height));
  }

  paint() {
    interleave(new Uint32Array(this.image.data.buffer), ...this.shades);
    this.pen.putImageData(this.image, 0, 0);
  }
}

class Pictures {
  // `rgba` has the values of the original, and `canvases` has an element for each panel.
  constructor(facts, factors, png, rgba, canvases) {
    const { width, height, channels, block } = facts;
    Object.assign(this, { facts, factors, png, sum: new Sum(factors) });
    this.arranged = arranger(facts, width, height);
    this.rebuilt = new Panel(canvases.rebuilt, width, height, channels, png.hasProfile ? "display-p3" : "srgb");
    this.error = new Panel(canvases.error, width, height, channels);
    this.component = new Panel(canvases.component, width, height, channels);
    this.patch = block && new Panel(canvases.patch, block, block, channels);
    this.original = several(channels, (channel) => {
      const plane = new Uint8ClampedArray(width * height);
      for (let at = 0; at < plane.length; at++) plane[at] = rgba[4 * at + channel];
      return plane;
    });
  }

  // Returns the gain of the error, which is 0 if there is no error to show.
  async draw(k) {
    await this.drawRebuilt(k);
    this.drawComponent(k);
    if (this.patch) this.drawPatch(k);
    return this.drawError();
  }

  async drawRebuilt(k) {
    const { cover, backdrop } = this.factors, { shades, pen } = this.rebuilt;
    this.arranged(this.sum.at(k)).forEach((plane, c) => {
      shades[c].set(plane);
      if (cover) blend(shades[c], cover[c], backdrop[c]);
    });
    if (!this.png.hasProfile) return this.rebuilt.paint();
    const bitmap = await this.png.withPixels(shades, this.facts.width, this.facts.height);
    pen.drawImage(bitmap, 0, 0);
    bitmap.close();
  }

  drawError() {
    const rebuilt = this.rebuilt.shades;
    const deviation = Math.sqrt(mean(rebuilt.map((own, c) => meanSquareError(this.original[c], own))));
    const gain = deviation && Math.min(2 ** Math.max(Math.round(Math.log2(STRETCH / deviation)), 0), MOST_GAIN);
    this.error.shades.forEach((own, c) => difference(own, this.original[c], rebuilt[c], gain));
    this.error.paint();
    return gain;
  }

  drawComponent(k) {
    const { left, cover } = this.factors;
    // A cube's scores are shown with their own sign, whatever their weight in this band.
    const sign = this.facts.spectra ? Math.sign(left[0](k)[0]) : 1;
    stretch(this.component.shades, this.arranged(this.sum.addedAt(k)), sign);
    // Special values and transparent pixels are not part of any component.
    if (cover) this.component.shades.forEach((own, c) => fadeToGrey(own, cover[c]));
    this.component.paint();
  }

  // Draws the eigen-patch: the component itself, as one block of pixels.
  drawPatch(k) {
    const { left, ranksAt } = this.factors, side = this.facts.block;
    const vectors = ranksAt(k).map((rank, index) =>
      left[index](rank).map((value) => (rank > ranksAt(k - 1)[index] ? value : 0)));
    stretch(this.patch.shades, arranger(this.facts, side, side)(vectors), 1);
    this.patch.paint();
  }
}

const mean = (numbers) => numbers.reduce((a, b) => a + b) / numbers.length;

function meanSquare(plane) {
  let sum = 0;
  for (let at = 0; at < plane.length; at++) sum += plane[at] * plane[at];
  return sum / plane.length;
}

function meanSquareError(original, rebuilt) {
  let sum = 0;
  for (let at = 0; at < original.length; at++) {
    const error = original[at] - rebuilt[at];
    sum += error * error;
  }
  return sum / original.length;
}

function stretch(channels, planes, sign) {
  const power = mean(planes.map(meanSquare)), gain = power && (sign * STRETCH) / Math.sqrt(power);
  channels.forEach((shades, c) => aroundGrey(shades, planes[c], gain));
}

function aroundGrey(shades, plane, gain) {
  for (let at = 0; at < shades.length; at++) shades[at] = GREY + gain * plane[at];
}

function blend(shades, cover, backdrop) {
  for (let at = 0; at < shades.length; at++) shades[at] = (shades[at] * cover[at]) / 255 + backdrop[at];
}

function fadeToGrey(shades, cover) {
  for (let at = 0; at < shades.length; at++) shades[at] = GREY + ((shades[at] - GREY) * cover[at]) / 255;
}

function difference(shades, original, rebuilt, gain) {
  for (let at = 0; at < shades.length; at++) shades[at] = GREY + gain * (original[at] - rebuilt[at]);
}

function interleave(words, red, green = red, blue = red) {
  for (let at = 0; at < words.length; at++) {
    words[at] = red[at] | (green[at] << 8) | (blue[at] << 16) | (255 << 24);
  }
}
