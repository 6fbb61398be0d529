// A client for tooljail's socket service. index.d.ts describes it.
import { constants } from "node:buffer";
import { createConnection } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { callerEnv } from "./environment.js";

/** @import { Call, Client as Declared, Document, FilePlace, Patch, RequestOptions, Result } from "./index.js" */
/** @import { Notice, ReadOptions, RunOptions, SessionOptions, WriteOptions } from "./index.js" */

const RETRY_MS = 100;
/** The most of a file that one request moves. As base64 it leaves room for the other params in a line of 16 MiB. */
const PART_BYTES = (12 << 20) - (16 << 10);
const INPUT_BYTES = 256 << 10;

export class ServiceError extends Error {
  static BUSY = -32001;
  static KEY_REUSED = -32002;
  static NOT_FOUND = -32003;
  static NOT_PERMITTED = -32004;
  static STORAGE_FAILED = -32005;
  name = "ServiceError";

  /** @param {{ code: number, message: string, data?: unknown }} error */
  constructor({ code, message, data }) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

export class Disconnected extends Error {
  name = "Disconnected";
}

export class TransferError extends Error {
  name = "TransferError";

  /** @param {string} path @param {Result} result */
  constructor(path, result, why = result.error || result.stderr.text.trim() || result.outcome) {
    super(`${JSON.stringify(path)}: ${JSON.stringify(why)}`);
    this.result = result;
    this.code = result.file_error;
  }
}

/** @param {unknown} error @returns {error is ServiceError} */
function isShuttingDown(error) {
  return error instanceof ServiceError && Boolean(/** @type {Document | undefined} */ (error.data)?.shutting_down);
}

/** @param {Partial<Patch>} stream */
export function outputBytes(stream) {
  return stream.base64 === undefined ? Buffer.from(stream.text ?? "") : Buffer.from(stream.base64, "base64");
}

/** @param {string | Uint8Array} data */
const encode = (data) => Buffer.from(data).toString("base64");

/**
 * Options as the protocol names them.
 * @param {object} options
 * @returns {Document}
 */
function paramsOf(options) {
  /** @param {string} name */
  const snakeCase = (name) => name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
  return Object.fromEntries(Object.entries(options).map(([name, value]) => [snakeCase(name), value]));
}

/**
 * The params of a file's later part. It is a call of its own, so it needs another key; and it must not
 * go to a session that has restarted since the first.
 * @param {Document} params @param {Result} first @param {number} offset
 */
function laterPart(params, first, offset) {
  const key = params.key ? `${params.key}@${offset}` : undefined;
  return { ...params, key, offset, session_id: first.session?.id };
}

/**
 * Sends one line on a new connection, and settles with the reply.
 * @param {string} path
 * @param {string} line
 * @param {RequestOptions} options
 * @returns {Promise<unknown>}
 */
function exchange(path, line, { onEvent, signal }) {
  const socket = createConnection({ path }).setEncoding("utf8");
  let abort = () => {};
  return new Promise((resolve, reject) => {
    let pending = "";
    /** @param {string} text */
    const take = async (text) => {
      const { error, result, method, params } = JSON.parse(text);
      if (error) reject(new ServiceError(error));
      else if (result !== undefined) resolve(result);
      else if (method === "event") await onEvent?.(params);
    };
    socket.on("data", (/** @type {string} */ text) => {
      const lines = text.split("\n");
      lines[0] = pending + lines[0];
      pending = lines.pop() ?? "";
      for (const whole of lines) take(whole).catch(reject);
    });
    socket.on("error", (/** @type {NodeJS.ErrnoException} */ cause) => {
      const absent = cause.code === "ENOENT" || cause.code === "ECONNREFUSED";
      const advice = absent ? "; start tooljail serve there, or correct the path" : "";
      reject(new Disconnected(`${path}: ${cause.message}${advice}`, { cause }));
    });
    socket.on("close", () => reject(new Disconnected(`${path}: the service closed the connection`)));
    abort = () => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    socket.write(line);
  }).finally(() => {
    signal?.removeEventListener("abort", abort);
    socket.destroy();
  });
}

/** @implements {Declared} */
export class Client {
  #path;
  #reconnectMs;

  constructor(path = process.env.TOOLJAIL_SOCKET, { reconnectMs = 30_000 } = {}) {
    if (!path) throw new TypeError("no socket: give its path, or set TOOLJAIL_SOCKET");
    this.#path = path;
    this.#reconnectMs = reconnectMs;
  }

  /** @param {readonly string[]} argv @param {RunOptions & { background?: boolean }} options */
  run(argv, { stdin, onEvent, signal, ...rest } = {}) {
    const input = stdin?.length ? encode(stdin) : undefined;
    const params = {
      ...paramsOf(rest),
      argv,
      stdin_base64: input,
      caller_env: callerEnv(argv),
      events: onEvent && true,
    };
    return this.request("run", params, { onEvent, signal });
  }

  /** @param {SessionOptions} options */
  sessionOpen(options = {}) {
    return this.request("session_open", { ...paramsOf(options), caller_env: callerEnv([]) });
  }

  /** @param {string} session @param {{ removeWorkdir?: boolean }} options */
  sessionClose(session, options = {}) {
    return this.request("session_close", { ...paramsOf(options), session });
  }

  async sessionList() {
    return (await this.request("session_list")).sessions;
  }

  /** @param {string} session @param {number} port */
  publish(session, port) {
    return this.request("publish", { session, port });
  }

  /** @param {Call} call @param {string | Uint8Array} data @param {WriteOptions} options */
  async writeStdin(call, data, { signal, eof, ...position } = {}) {
    const bytes = Buffer.from(data);
    for (let from = 0; ; from += INPUT_BYTES) {
      const [part, isLast] = [bytes.subarray(from, from + INPUT_BYTES), from + INPUT_BYTES >= bytes.length];
      const params = {
        ...call,
        ...(!from && position),
        base64: part.length ? encode(part) : undefined,
        eof: eof && isLast,
      };
      const input = await this.request("write_stdin", params, { signal });
      if (isLast || !input.open || input.accepted === false) return input;
    }
  }

  /** @param {Call} call @param {ReadOptions} options */
  readOutput(call, { signal, ...rest } = {}) {
    return this.request("read_output", { ...call, ...paramsOf(rest) }, { signal });
  }

  /** @param {Call} call @param {string | number} signal */
  async signal(call, signal) {
    await this.request("signal", { ...call, signal });
  }

  /** @param {Call} call @param {number} rows @param {number} columns */
  async resize(call, rows, columns) {
    await this.request("resize", { ...call, rows, columns });
  }

  /** @param {Call} call */
  get(call) {
    return this.request("get", call);
  }

  /** @param {Call} call @param {RequestOptions} [options] */
  wait(call, options) {
    return this.request("wait", call, options);
  }

  /** @param {Call} call */
  cancel(call) {
    return this.request("cancel", call);
  }

  /** @param {string} askId @param {boolean} allow */
  async answer(askId, allow) {
    await this.request("answer", { ask_id: askId, allow });
  }

  /** @param {string} id */
  diff(id) {
    return this.request("diff", { id });
  }

  /** @param {string} id */
  commit(id) {
    return this.request("commit", { id });
  }

  /** @param {string} id */
  discard(id) {
    return this.request("discard", { id });
  }

  /** @param {string} id */
  undo(id) {
    return this.request("undo", { id });
  }

  /** @param {string} id */
  redo(id) {
    return this.request("redo", { id });
  }

  /** @param {string} path @param {string | Uint8Array} data @param {FilePlace & { offset?: number }} place */
  async putFile(path, data, place = {}) {
    const bytes = typeof data === "string" ? Buffer.from(data) : data;
    const params = { ...paramsOf(place), path };
    /** @param {Document} part @param {number} from */
    const put = (part, from) =>
      this.#transfer("put_file", { ...part, base64: encode(bytes.subarray(from, from + PART_BYTES)) });
    const first = await put(params, 0);
    if (bytes.length <= PART_BYTES) return first;
    const isPending = first.changes && first.changes.state !== "committed";
    if (!first.session && (isPending || first.notices.some((/** @type {Notice} */ { kind }) => kind === "held")))
      throw new TransferError(
        path,
        first,
        "the next part would not see the first, which is held; write so large a file in a session",
      );
    for (let from = PART_BYTES; from < bytes.length; from += PART_BYTES) {
      const { violations, notices } = await put(laterPart(params, first, (place.offset ?? 0) + from), from);
      first.violations.push(...violations);
      first.notices.push(...notices);
    }
    return first;
  }

  /** @param {string} path @param {FilePlace & { offset?: number, length?: number }} place */
  async getFile(path, place = {}) {
    const { offset = 0, length = Infinity } = place;
    const params = { ...paramsOf(place), path };
    if (!place.session && place.length === undefined) {
      // A flow's ledger knows the step by these very params.
      const whole = await this.request("get_file", params);
      if (whole.exit_status === 0) return Buffer.from(whole.base64, "base64");
      if (whole.limit !== "output") throw new TransferError(path, whole);
      return this.#getParts(laterPart(params, whole, offset), offset, length);
    }
    return this.#getParts(params, offset, length);
  }

  /** @param {Document} params @param {number} offset @param {number} length */
  async #getParts(params, offset, length) {
    const path = String(params.path);
    const first = await this.#transfer("get_file", { ...params, length: Math.min(length, PART_BYTES) });
    const parts = [Buffer.from(first.base64, "base64")];
    if (parts[0].length < PART_BYTES || length === PART_BYTES) return parts[0];
    const wanted = Math.min(first.size - offset, length);
    if (wanted < PART_BYTES) throw new TransferError(path, first, "it has more bytes than its size says");
    if (wanted > constants.MAX_LENGTH)
      throw new TransferError(path, first, "it is too large for a Buffer; give a length");
    for (let from = PART_BYTES; from < wanted; from += PART_BYTES) {
      const part = { ...laterPart(params, first, offset + from), length: Math.min(wanted - from, PART_BYTES) };
      const result = await this.#transfer("get_file", part);
      parts.push(Buffer.from(result.base64, "base64"));
      if (parts[parts.length - 1].length < part.length)
        throw new TransferError(path, result, "it shrank while it was read");
    }
    return Buffer.concat(parts);
  }

  /** @param {string} path @param {FilePlace} place */
  async listFiles(path, place = {}) {
    return (await this.#transfer("list_files", { ...paramsOf(place), path })).files;
  }

  /** @param {string} method @param {Document} params */
  async #transfer(method, params) {
    const result = await this.request(method, params);
    if (result.exit_status !== 0) throw new TransferError(String(params.path), result);
    return result;
  }

  describe() {
    return this.request("describe");
  }

  stats() {
    return this.request("stats");
  }

  /** @param {string} question */
  ask(question) {
    return this.request("ask", { question });
  }

  /** @param {string | number} duration */
  async sleep(duration) {
    await this.request("sleep", { duration });
  }

  /** @template T @param {string} name @param {T} value @returns {Promise<T>} */
  async step(name, value) {
    return (await this.request("step", { name, value })).value;
  }

  /** @param {string[]} argv @param {{ stdin?: string }} [options] */
  child(argv, options) {
    return this.request("child", { ...options, argv });
  }

  /**
   * @param {string} method @param {Document} params @param {RequestOptions} options
   * @returns {Promise<any>}
   */
  async request(method, params = {}, options = {}) {
    const line = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }) + "\n";
    const repeatable =
      ["get", "wait", "cancel", "read_output"].includes(method) || (method === "run" && Boolean(params.key));
    for (let lostAt; ; await sleep(RETRY_MS)) {
      options.signal?.throwIfAborted();
      const began = Date.now();
      try {
        return await exchange(this.#path, line, options);
      } catch (error) {
        if (!(error instanceof Disconnected || isShuttingDown(error))) throw error;
        // Only a connection that lasted restarts the clock, or a service that hangs up at once would be tried for ever.
        if (lostAt === undefined || Date.now() - began > 1000) lostAt = Date.now();
        const code = /** @type {NodeJS.ErrnoException | undefined} */ (error.cause)?.code;
        if (code === "EAGAIN") continue; // The backlog is full, so nothing was sent.
        if (!repeatable || code === "EACCES" || Date.now() - lostAt >= this.#reconnectMs) throw error;
      }
    }
  }
}
