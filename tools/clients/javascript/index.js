// A client for tooljail's socket service. index.d.ts describes it.
import { createConnection } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { callerEnv } from "./environment.js";

/** @import { Call, Client as Declared, Document, Patch, Place, RequestOptions, Result, RunOptions } from "./index.js" */

const RETRY_MS = 100;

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
  constructor(path, result) {
    super(`${JSON.stringify(path)}: ${JSON.stringify(result.error || result.stderr.text.trim() || result.outcome)}`);
    this.result = result;
  }
}

/** @param {unknown} error @returns {error is ServiceError} */
function isShuttingDown(error) {
  return error instanceof ServiceError && Boolean(/** @type {Document | undefined} */ (error.data)?.shutting_down);
}

/** @param {Patch} stream */
export function outputBytes(stream) {
  return stream.base64 === undefined ? Buffer.from(stream.text) : Buffer.from(stream.base64, "base64");
}

/** @param {string | Uint8Array} data */
const encode = (data) => Buffer.from(data).toString("base64");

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

  /** @param {readonly string[]} argv @param {RunOptions} options */
  run(argv, { stdin, onEvent, signal, ...rest } = {}) {
    const input = stdin?.length ? encode(stdin) : undefined;
    const params = { ...rest, argv, stdin_base64: input, caller_env: callerEnv(argv), events: onEvent && true };
    return this.request("run", params, { onEvent, signal });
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

  /** @param {string} path @param {string | Uint8Array} data @param {Place} [place] */
  async putFile(path, data, place) {
    const result = await this.request("put_file", { ...place, path, base64: encode(data) });
    if (result.exit_status !== 0) throw new TransferError(path, result);
    return result;
  }

  /** @param {string} path @param {Place} [place] */
  async getFile(path, place) {
    const result = await this.request("get_file", { ...place, path });
    if (result.exit_status !== 0) throw new TransferError(path, result);
    return Buffer.from(result.base64, "base64");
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
    const repeatable = ["get", "wait", "cancel", "read_output"].includes(method) || (method === "run" && Boolean(params.key));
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
