// A `tooljail serve` of one adapter's own. It ends when its stdin closes, and so with this process however that ends.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, mkdirSync, mkdtempSync, openSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, Disconnected } from "./index.js";

/** @import { ChildProcess } from "node:child_process" */
/** @import { Socket } from "node:net" */

/** The framework does its own throttling, and a call that waited for a place could wait for ever on another. */
const JOBS = 256;
/** A service's connections close a little before this process learns of its end. */
const EXIT_WAIT_MS = 1000;

/** As tooljail tells a file from a shipped policy. @param {string} policy */
export const namesFile = (policy) => /\/|\.(?:ya?ml|json)$/.test(policy);

/** It is within tooljail's own state, which no jail can see. */
export function stateDirectory() {
  const { XDG_STATE_HOME: given = "" } = process.env;
  return join(isAbsolute(given) ? given : join(homedir(), ".local/state"), "tooljail/adapters");
}

/** The current directory. Many programs are started in the home, which nobody means to give to a model. */
export function defaultWorkdir() {
  const here = process.cwd();
  let home = homedir();
  try {
    home = realpathSync(home);
  } catch {
    // A home that does not exist is compared as it is written.
  }
  if (join(home, "/").startsWith(join(here, "/")))
    throw new Error(`${here} is your home or above it; name a project's directory as workdir`);
  return here;
}

/**
 * Settles when the service listens, or with what it said before it exited.
 * @param {ChildProcess} child
 * @returns {Promise<string | undefined>}
 */
function failureOf(child) {
  return new Promise((settle, reject) => {
    let [said, listens] = ["", false];
    createInterface({ input: /** @type {Socket} */ (child.stderr) }).on("line", (line) => {
      if (listens) console.error(line);
      else if ((listens = line.startsWith("tooljail: listening on "))) settle(undefined);
      else said += `${line}\n`;
    });
    child.on("close", (status, signal) => settle(said.trim() || `it ended with ${status ?? signal}`));
    child.on("error", (/** @type {NodeJS.ErrnoException} */ cause) => {
      const why = cause.code === "ENOENT" ? "tooljail is not on PATH" : `cannot run tooljail: ${cause.message}`;
      reject(new Error(`${why}; install it, or give a client or $TOOLJAIL_SOCKET`, { cause }));
    });
  });
}

class PrivateClient extends Client {
  #service;

  /** @param {string} path @param {PrivateService} service */
  constructor(path, service) {
    super(path, { reconnectMs: 0 });
    this.#service = service;
  }

  /** @type {Client["request"]} */
  async request(method, params, options) {
    try {
      // The service has this process's whole environment, so a policy can pass a variable that a client withholds.
      return await super.request(method, { ...params, caller_env: undefined }, options);
    } catch (cause) {
      if (!(cause instanceof Disconnected && (await this.#service.hasEnded()))) throw cause;
      throw new Disconnected("the private service has ended; the next command starts another", { cause });
    }
  }
}

export class PrivateService {
  #child;
  #exited;
  isRunning = true;

  /**
   * Takes the lowest of the state directories js-0, js-1, ... that no other service has.
   * @param {string} root
   * @param {string} policy a shipped name, or an absolute path
   */
  static async start(root, policy) {
    mkdirSync(stateDirectory(), { recursive: true, mode: 0o700 });
    const name = namesFile(policy) ? "private" : policy;
    const policies = mkdtempSync(join(stateDirectory(), "policies-"));
    try {
      writeFileSync(join(policies, `${name}.json`), JSON.stringify({ extends: [policy] }));
      for (let number = 0; ; number++) {
        const state = join(stateDirectory(), `js-${number}`);
        mkdirSync(state, { recursive: true, mode: 0o700 });
        // A name of its own, so that no request can reach the next service to take this directory.
        const socket = `${randomUUID()}.socket`;
        const options = { root: resolve(root), policies, state, jobs: JOBS, socket: `/proc/self/cwd/${socket}` };
        const words = Object.entries(options).map(([option, value]) => `--${option}=${value}`);
        // Detached, since a terminal's Ctrl-C is for this process to act on.
        const child = spawn("tooljail", ["serve", "--until-stdin-closes", ...words], {
          cwd: state,
          stdio: ["pipe", "ignore", "pipe"],
          detached: true,
        });
        const failure = await failureOf(child);
        if (failure === undefined) return new PrivateService(child, state, socket, name);
        if (!failure.startsWith("tooljail: another service holds "))
          throw new Error(`the private service did not start: ${failure}`);
      }
    } finally {
      rmSync(policies, { recursive: true }); // It has read them.
    }
  }

  /** @param {ChildProcess} child @param {string} state @param {string} socket @param {string} policy */
  constructor(child, state, socket, policy) {
    // The directory's own path may be too long for a socket's address.
    const directory = openSync(state, "r");
    this.client = new PrivateClient(`/proc/self/fd/${directory}/${socket}`, this);
    this.state = state;
    this.policy = policy;
    this.#child = child;
    this.#exited = new Promise((settle) => child.once("exit", settle)).then(() => {
      this.isRunning = false;
      closeSync(directory);
    });
    for (const handle of [child, child.stdin, child.stderr]) /** @type {Socket} */ (handle).unref();
  }

  async hasEnded() {
    for (let waited = 0; this.isRunning && waited < EXIT_WAIT_MS; waited += 10) await sleep(10);
    return !this.isRunning;
  }

  async stop() {
    this.#child.ref();
    this.#child.stdin?.destroy();
    await this.#exited;
  }
}
