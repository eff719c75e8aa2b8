// The page's data, which is decoded when a view first needs it. page.py writes it.

/** A function that does its work once for each argument. */
function once(work) {
  const results = new Map();
  return (key) => {
    if (!results.has(key)) results.set(key, work(key));
    return results.get(key);
  };
}

function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const letters = atob(text);
  const result = new Uint8Array(letters.length);
  for (let at = 0; at < letters.length; at++) result[at] = letters.charCodeAt(at);
  return result;
}

async function blob(name) {
  const packed = fromBase64(document.getElementById(`blob:${name}`).textContent);
  const inflater = new DecompressionStream("deflate");
  const writer = inflater.writable.getWriter();
  writer
    .write(packed)
    .then(() => writer.close())
    .catch(() => {}); // the reader fails too
  return new Response(inflater.readable).arrayBuffer();
}

const textBlob = async (name) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(await blob(name));
const jsonBlob = once(async (name) => JSON.parse(await textBlob(name)));

/** An address needs all 64 bits, and is a BigInt. Any other number of 8 bytes becomes an ordinary one. */
async function column(name, width) {
  const buffer = await blob(name);
  if (width < 8) return width === 1 ? new Uint8Array(buffer) : new Int32Array(buffer);
  if (name.endsWith(".address")) return new BigUint64Array(buffer);
  const halves = new Int32Array(buffer);
  const numbers = new Float64Array(halves.length / 2);
  for (let row = 0; row < numbers.length; row++)
    numbers[row] = (halves[2 * row] >>> 0) + halves[2 * row + 1] * 2 ** 32;
  return numbers;
}

/** A column of text, which is stored in blocks of lines. */
class Texts {
  constructor(name, rowsPerBlock) {
    this.rowsPerBlock = rowsPerBlock;
    this.block = once((index) => textBlob(`${name}.${index}`));
    this.lines = once(async (index) => (await this.block(index)).split("\n"));
  }

  async at(row) {
    return (await this.lines(Math.floor(row / this.rowsPerBlock)))[row % this.rowsPerBlock];
  }

  /** Calls `found(row, line)` for each line that holds a match of `pattern`, which has the flag `g`. */
  async scan(rows, pattern, found) {
    const blocks = await Promise.all(range(0, Math.ceil(rows / this.rowsPerBlock)).map(this.block));
    blocks.forEach((text, index) => {
      let row = index * this.rowsPerBlock;
      let start = 0;
      pattern.lastIndex = 0;
      for (let match; start <= text.length && (match = pattern.exec(text)); row++) {
        let end;
        for (; (end = text.indexOf("\n", start)) >= 0 && end < match.index; row++) start = end + 1;
        if (end < 0) end = text.length;
        found(row, text.slice(start, end));
        pattern.lastIndex = start = end + 1;
      }
    });
  }
}
