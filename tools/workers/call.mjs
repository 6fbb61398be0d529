// One keyed call on behalf of an engine's task, with a result that the engine can store.
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ServiceError, outputBytes } from "../clients/javascript/index.js";

/** @import { Client, Document, Result, Stream } from "../clients/javascript/index.js" */

const TICK_MS = 1000;
const KEY_BYTES = 256;
/** Temporal refuses a result past 2 MiB and then retries the task, for ever. Conductor's bound is near that. */
const RESULT_BYTES = 1 << 20;
const INTERNAL_ERROR = -32603;

/**
 * A key that is the same for each attempt at a task.
 * @param {unknown[]} parts
 */
export function keyOf(...parts) {
  const key = parts.join(":");
  return Buffer.byteLength(key) > KEY_BYTES ? createHash("sha256").update(key).digest("hex") : key;
}

/**
 * Whether another attempt would be refused in the same way.
 * @param {unknown} error
 * @returns {error is ServiceError}
 */
export function isPermanent(error) {
  const passing = [ServiceError.BUSY, ServiceError.STORAGE_FAILED, INTERNAL_ERROR];
  return error instanceof ServiceError && !passing.includes(error.code);
}

/**
 * Keeps the two ends, as `limits.output` does.
 * @param {Stream} stream @param {number} most bytes
 * @returns {Stream}
 */
function shorten(stream, most) {
  const all = outputBytes(stream);
  if (all.length <= most) return stream;
  const half = most >> 1;
  const kept = Buffer.concat([all.subarray(0, half), all.subarray(all.length - half)]);
  const text = kept.toString();
  const exact = Buffer.from(text).equals(kept) ? {} : { base64: kept.toString("base64") };
  return { text, ...exact, bytes: stream.bytes, truncated: true, head_bytes: half };
}

/**
 * Halves the room for the streams and the lists of files until the JSON fits. Violations and notices are bounded.
 * @param {Result} whole
 */
function fit(whole) {
  let result = whole;
  for (let most = RESULT_BYTES; most && Buffer.byteLength(JSON.stringify(result)) > RESULT_BYTES; most >>= 1) {
    result = { ...whole, stdout: shorten(whole.stdout, most), stderr: shorten(whole.stderr, most) };
    const { changes } = whole;
    const listed = most >> 7;
    if (changes && changes.files.length > listed) {
      const files_omitted = (changes.files_omitted ?? 0) + changes.files.length - listed;
      const [files, conflicts] = [changes.files.slice(0, listed), changes.conflicts?.slice(0, listed)];
      result.changes = { ...changes, files, files_omitted, conflicts };
    }
  }
  return result;
}

/**
 * Runs the call, or joins it if an earlier attempt started it.
 * @param {Client} client
 * @param {Document & { key: string }} params those of `run`
 * @param {() => Promise<boolean>} isWanted Asked each second. False cancels the call. An exception leaves it running.
 */
export async function attend(client, params, isWanted) {
  const leave = new AbortController();
  const call = /** @type {Promise<Result>} */ (client.request("run", params, { signal: leave.signal }));
  try {
    for (;;) {
      const result = await Promise.race([call, sleep(TICK_MS, null, { ref: false })]);
      if (result) return fit(result);
      // A cancel that fails, as when it overtakes its call, is sent again at the next tick.
      if (!(await isWanted())) await client.cancel({ key: params.key }).catch(() => {});
    }
  } finally {
    leave.abort();
  }
}
