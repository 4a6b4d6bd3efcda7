// Unpacks the factors that packing.py wrote, and adds up their first k terms. A term is the outer
// product of a left and a right vector; see SmallFactors in the Python source.

const MOST_CHECKPOINTS = 16; // how many sums are saved, so that a jump to any k is quick

const several = (count, make) => Array.from({ length: count }, (_, index) => make(index));

function fromBase64(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

async function inflate(bytes) {
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// In the result, `left[matrix](term)` and `right[matrix](term)` give a term's vectors. Term 0 is
// the mean. A vector is unpacked when it is first asked for, so that the page opens sooner.
function unpack(bytes, facts) {
  const matrices = facts.matrices.length, terms = facts.figures.length + 1;
  let offset = 0;
  const take = (count) => bytes.subarray(offset, (offset += count));

  function vectors(length) {
    const steps = new DataView(take(4 * matrices * terms).slice().buffer);
    const low = take(matrices * terms * length), high = take(low.length);
    const unpacked = [];
    function vectorAt(index) {
      const vector = new Float32Array(length), step = steps.getFloat32(4 * index, true);
      for (let i = 0, at = index * length; i < length; i++, at++) {
        const zigzag = low[at] | (high[at] << 8);
        vector[i] = ((zigzag >> 1) ^ -(zigzag & 1)) * step;
      }
      return vector;
    }
    return several(matrices, (matrix) => (term) =>
      (unpacked[matrix * terms + term] ??= vectorAt(matrix * terms + term)));
  }

  const planes = () => facts.covered && several(facts.channels, () => take(facts.width * facts.height));
  const left = vectors(facts.leftLength), right = vectors(facts.rightLength);
  const ranksAt = (k) => facts.ranks?.[k] ?? several(matrices, () => k);
  return { left, right, ranksAt, cover: planes(), backdrop: planes() };
}

// Adds `sign` times the terms from `first` to `last` to the matrix. They are added four at a time,
// which takes little longer than adding one.
function addTerms(matrix, left, right, first, last, sign) {
  const rows = left(0).length, columns = right(0).length;
  for (let term = first; term <= last; term += 4) {
    const [a, b, c, d] = [0, 1, 2, 3].map((i) => right(Math.min(term + i, last)));
    const weight = (i, row) => (term + i <= last ? sign * left(term + i)[row] : 0);
    for (let row = 0; row < rows; row++) {
      const p = weight(0, row), q = weight(1, row), r = weight(2, row), s = weight(3, row);
      for (let i = 0, at = row * columns; i < columns; i++, at++) {
        matrix[at] += p * a[i] + q * b[i] + r * c[i] + s * d[i];
      }
    }
  }
}

// The sum of the first k terms of each matrix. To reach another k, it adds or subtracts terms,
// starting from the current sum or from a saved checkpoint, whichever is nearer.
class Sum {
  constructor(factors) {
    this.factors = factors;
    const { left, right } = factors;
    const zeros = () => left.map(() => new Float32Array(left[0](0).length * right[0](0).length));
    this.now = { k: 0, matrices: zeros() };
    this.now.matrices.forEach((matrix, index) => addTerms(matrix, left[index], right[index], 0, 0, 1));
    this.checkpoints = [structuredClone(this.now)];
    this.added = zeros();
  }

  at(k) {
    const distance = (state) => Math.abs(state.k - k);
    const nearest = this.checkpoints.reduce((a, b) => (distance(b) < distance(a) ? b : a), this.now);
    if (nearest !== this.now) {
      nearest.matrices.forEach((matrix, index) => this.now.matrices[index].set(matrix));
      this.now.k = nearest.k;
    }
    this.move(this.now, k);
    return this.now.matrices;
  }

  // What the step from k - 1 to k adds.
  addedAt(k) {
    this.added.forEach((matrix) => matrix.fill(0));
    this.move({ k: k - 1, matrices: this.added }, k);
    return this.added;
  }

  move(state, k) {
    const { left, right, ranksAt } = this.factors;
    state.matrices.forEach((matrix, index) => {
      const from = ranksAt(state.k)[index], to = ranksAt(k)[index];
      const first = Math.min(from, to) + 1, last = Math.max(from, to);
      addTerms(matrix, left[index], right[index], first, last, Math.sign(to - from));
    });
    state.k = k;
  }

  // Computes the checkpoints. It works in short steps, so that the slider responds meanwhile.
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

// Returns a function that turns the matrices into the channels of a picture of this size, undoing
// any blocks and YCbCr. That function reuses its arrays, so each call overwrites the last result.
function arranger({ channels, block, toRgb, matrices }, width, height) {
  const planes = () => several(channels, () => new Float32Array(width * height));
  const unblocked = block && planes(), mixed = toRgb && planes();
  const depth = channels / matrices.length; // the channels that share a matrix

  function unblock(matrix, channel, plane) {
    const across = Math.ceil(width / block), blocks = across * Math.ceil(height / block);
    for (let y = 0; y < height; y++) {
      for (let column = 0; column < block; column++) {
        const feature = ((y % block) * block + column) * depth + channel;
        let from = feature * blocks + Math.floor(y / block) * across;
        for (let x = column; x < width; x += block) plane[y * width + x] = matrix[from++];
      }
    }
  }

  function mix([a, b, c], [p, q, r], plane) {
    for (let at = 0; at < plane.length; at++) plane[at] = p * a[at] + q * b[at] + r * c[at];
  }

  return (sums) => {
    if (block) unblocked.forEach((plane, c) => unblock(sums[Math.floor(c / depth)], c % depth, plane));
    if (toRgb) mixed.forEach((plane, c) => mix(unblocked || sums, toRgb[c], plane));
    return mixed || unblocked || sums;
  };
}
