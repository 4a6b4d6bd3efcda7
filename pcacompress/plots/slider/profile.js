// Applies the original's colour profile to rebuilt pictures.
//
// A browser applies a profile only to a file that it decodes. So each rebuilt picture is written to
// a PNG file in memory, which begins with the same chunks as the original's.

const HEADER_END = 33, COLOUR_TYPE_AT = 25; // byte offsets, the same in every PNG file
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

const bigEndian = (number) => Uint8Array.of(number >>> 24, number >>> 16, number >>> 8, number);
const decodePng = (parts) => createImageBitmap(new Blob(parts, { type: "image/png" }));

class OriginalPng {
  constructor(bytes) {
    const view = new DataView(bytes.buffer);
    let at = HEADER_END;
    while (String.fromCharCode(...bytes.subarray(at + 4, at + 8)) !== "IDAT") at += 12 + view.getUint32(at);
    this.head = bytes.subarray(0, at);
    this.body = bytes.subarray(at);
    this.hasProfile = at > HEADER_END;
    this.channels = bytes[COLOUR_TYPE_AT] ? 3 : 1;
  }

  // Returns the original's stored values as RGBA, without applying the profile.
  async values(width, height) {
    const pen = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
    pen.drawImage(await decodePng([this.head.subarray(0, HEADER_END), this.body]), 0, 0);
    return pen.getImageData(0, 0, width, height).data;
  }

  // Returns a bitmap of other planes of the same size, with the profile applied.
  withPixels(planes, width, height) {
    const rows = scanlines(several(this.channels, (c) => planes[c] ?? planes[0]), width, height);
    return decodePng([this.head, ...chunk("IDAT", storedZlib(rows)), ...chunk("IEND", [])]);
  }
}

// Each row of a PNG begins with its filter, and 0 means none.
function scanlines(planes, width, height) {
  const depth = planes.length, bytes = new Uint8Array(height * (1 + width * depth));
  planes.forEach((plane, channel) => {
    for (let y = 0, from = 0; y < height; y++) {
      let to = y * (1 + width * depth) + 1 + channel;
      for (let x = 0; x < width; x++, to += depth) bytes[to] = plane[from++];
    }
  });
  return bytes;
}

// Wraps bytes in a zlib stream without compressing them, which is by far the quickest way.
function storedZlib(bytes) {
  const parts = [Uint8Array.of(0x78, 0x01)];
  for (let at = 0; at < bytes.length; at += 0xffff) {
    const part = bytes.subarray(at, at + 0xffff), size = part.length;
    parts.push(Uint8Array.of(at + size === bytes.length, size, size >> 8, ~size, ~size >> 8), part);
  }
  return [...parts, bigEndian(adler32(bytes))];
}

function adler32(bytes) {
  let low = 1, high = 0;
  for (let at = 0; at < bytes.length; low %= 65521, high %= 65521) {
    for (const end = Math.min(at + 2048, bytes.length); at < end; at++) high += low += bytes[at];
  }
  return (high << 16) | low;
}

function crc32(crc, bytes) {
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 255] ^ (crc >>> 8);
  return crc;
}

function chunk(name, parts) {
  const named = [new TextEncoder().encode(name), ...parts];
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  return [bigEndian(length), ...named, bigEndian(~named.reduce(crc32, -1))];
}
