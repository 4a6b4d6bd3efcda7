// The factors that packing.py wrote, and the sum of their first k terms.

const MOST_CHECKPOINTS = 16;

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// `left` and `right` have, for each channel, a function from a term to its vector. Term 0 is the
// mean. A vector is unpacked when first asked for, so that the page opens sooner.
function unpack(bytes, facts) {
  const channels = facts.channels.length, terms = facts.figures.length + 1;
  let offset = 0;
  const take = (count) => bytes.subarray(offset, (offset += count));
  const several = (count, make) => Array.from({ length: count }, (_, index) => make(index));

  function vectors(length) {
    const steps = new DataView(take(4 * channels * terms).slice().buffer);
    const low = take(channels * terms * length), high = take(low.length);
    const unpacked = [];
    function vectorAt(index) {
      const vector = new Float32Array(length), step = steps.getFloat32(4 * index, true);
      for (let i = 0, at = index * length; i < length; i++, at++) {
        const zigzag = low[at] | (high[at] << 8);
        vector[i] = ((zigzag >> 1) ^ -(zigzag & 1)) * step;
      }
      return vector;
    }
    return several(channels, (channel) => (term) =>
      (unpacked[channel * terms + term] ??= vectorAt(channel * terms + term)));
  }

  const planes = () => facts.covered && several(channels, () => take(facts.width * facts.height));
  const left = vectors(facts.leftLength), right = vectors(facts.rightLength);
  return { left, right, cover: planes(), backdrop: planes() };
}

// Add `sign` times the terms from `first` to `last`. Four at a time take little longer than one.
function addTerms(plane, left, right, first, last, sign) {
  const rows = left(0).length, columns = right(0).length;
  for (let term = first; term <= last; term += 4) {
    const [a, b, c, d] = [0, 1, 2, 3].map((i) => right(Math.min(term + i, last)));
    const weight = (i, row) => (term + i <= last ? sign * left(term + i)[row] : 0);
    for (let row = 0; row < rows; row++) {
      const p = weight(0, row), q = weight(1, row), r = weight(2, row), s = weight(3, row);
      for (let i = 0, at = row * columns; i < columns; i++, at++) {
        plane[at] += p * a[i] + q * b[i] + r * c[i] + s * d[i];
      }
    }
  }
}

// The picture at one rank. It gets to another from here or from the nearest checkpoint.
class Sum {
  constructor(factors) {
    this.factors = factors;
    const size = factors.left[0](0).length * factors.right[0](0).length;
    this.now = { k: -1, planes: factors.left.map(() => new Float32Array(size)) };
    this.move(this.now, 0);
    this.checkpoints = [structuredClone(this.now)];
  }

  at(k) {
    const distance = (state) => Math.abs(state.k - k);
    const nearest = this.checkpoints.reduce((a, b) => (distance(b) < distance(a) ? b : a), this.now);
    if (nearest !== this.now) {
      nearest.planes.forEach((plane, channel) => this.now.planes[channel].set(plane));
      this.now.k = nearest.k;
    }
    this.move(this.now, k);
    return this.now.planes;
  }

  move(state, k) {
    const { left, right } = this.factors;
    const first = Math.min(state.k, k) + 1, last = Math.max(state.k, k);
    state.planes.forEach((plane, channel) =>
      addTerms(plane, left[channel], right[channel], first, last, Math.sign(k - state.k)));
    state.k = k;
  }

  // In short steps, so that the slider answers meanwhile.
  async prepare(top) {
    const spacing = 8 * Math.ceil(top / MOST_CHECKPOINTS / 8);
    const state = structuredClone(this.checkpoints[0]);
    while (state.k < top) {
      await new Promise((resume) => setTimeout(resume));
      this.move(state, Math.min(state.k + 8, top));
      if (state.k % spacing === 0 || state.k === top) this.checkpoints.push(structuredClone(state));
    }
  }
}
