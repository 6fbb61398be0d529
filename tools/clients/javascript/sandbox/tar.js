// GNU tar's format, as far as a tree needs it to cross the jail's wall in one piece.

/**
 * A link's data is its target.
 * @typedef {{ type: "file" | "dir" | "link", path: string, mode: number, data: Uint8Array }} Member
 */

const BLOCK = 512;
const NAME_BYTES = 100;
const FLAGS = { file: "0", link: "2", dir: "5" };
const [LONG_TARGET, LONG_NAME] = ["K", "L"];

/** @param {number} size */
const padding = (size) => -size & (BLOCK - 1);

/** @param {string} flag @param {number} mode @param {Uint8Array} data */
function record(flag, mode, data) {
  const header = Buffer.alloc(BLOCK);
  /** @param {number} value @param {number} at @param {number} digits */
  const octal = (value, at, digits) => header.write(value.toString(8).padStart(digits, "0"), at);
  header.write("-"); // The name and the target come in records of their own, whatever their length.
  octal(mode, 100, 7);
  octal(0, 108, 7);
  octal(0, 116, 7);
  octal(data.length, 124, 11);
  octal(Math.floor(Date.now() / 1000), 136, 11);
  header.write(`        ${flag}`, 148);
  header.write("ustar  ", 257);
  octal(
    header.reduce((sum, byte) => sum + byte),
    148,
    7,
  );
  return [header, data, Buffer.alloc(padding(data.length))];
}

/** @param {Member[]} members */
export function pack(members) {
  const none = Buffer.alloc(0);
  const pieces = members.flatMap(({ type, path, mode, data }) => [
    ...record(LONG_NAME, 0, Buffer.from(`./${path}\0`)),
    ...(type === "link" ? record(LONG_TARGET, 0, Buffer.concat([data, Buffer.alloc(1)])) : []),
    ...record(FLAGS[type], mode, type === "file" ? data : none),
  ]);
  return Buffer.concat([...pieces, Buffer.alloc(2 * BLOCK)]);
}

/** @param {Buffer} field */
const untilNul = (field) => (field.includes(0) ? field.subarray(0, field.indexOf(0)) : field);

/**
 * Pipes and devices are left out. The jail wrote this, so its paths are still to be checked.
 * @param {Buffer} tar
 */
export function unpack(tar) {
  /** @type {Member[]} */
  const members = [];
  /** @type {Record<string, Buffer>} */
  let long = {};
  for (let at = 0; tar[at] !== 0;) {
    const header = tar.subarray(at, (at += BLOCK));
    const size = parseInt(header.toString("latin1", 124, 136), 8);
    if (!(size >= 0 && at + size <= tar.length)) throw new Error("tar's output is damaged");
    const data = tar.subarray(at, at + size);
    at += size + padding(size);
    const flag = header.toString("latin1", 156, 157);
    if (flag === LONG_NAME || flag === LONG_TARGET) {
      long[flag] = untilNul(data);
      continue;
    }
    const name = long[LONG_NAME] ?? untilNul(header.subarray(0, NAME_BYTES));
    const target = long[LONG_TARGET] ?? untilNul(header.subarray(157, 157 + NAME_BYTES));
    long = {};
    if (!Buffer.from(String(name)).equals(name))
      throw new Error(`the name ${JSON.stringify(String(name))} is not UTF-8`);
    const path = String(name).replace(/^\.\/|\/$/g, "");
    const mode = parseInt(header.toString("latin1", 100, 108), 8);
    const type = /** @type {const} */ (["file", "link", "dir"]).find((each) => FLAGS[each] === flag);
    if (type && path) members.push({ type, path, mode, data: type === "link" ? target : data });
  }
  return members;
}
