// A sandbox for LangGraph's deepagents. deepagents.d.ts describes it.
import { BaseSandbox } from "deepagents";
import { ServiceError, TransferError } from "./index.js";
import { Jail } from "./jail.js";
import { joinLines, streamText, summary } from "./summary.js";

/** @import { FileOperationError } from "deepagents" */
/** @import { JailSandbox as Declared } from "./deepagents.js" */
/** @import { AdapterOptions } from "./index.js" */

const INVALID_PARAMS = -32602;

/**
 * The nearest of the four causes that deepagents knows. The service's own failure is none of them, and is thrown.
 * @param {unknown} error
 * @returns {FileOperationError}
 */
function causeOf(error) {
  if (error instanceof ServiceError && [INVALID_PARAMS, ServiceError.NOT_PERMITTED].includes(error.code))
    return "invalid_path";
  if (!(error instanceof TransferError) || ["interrupted", "setup_failed"].includes(error.result.outcome)) throw error;
  const { violations, stderr } = error.result;
  if (!violations.length && /No such file or directory$/m.test(stderr.text)) return "file_not_found";
  return /Is a directory$/m.test(stderr.text) ? "is_directory" : "permission_denied";
}

/** @implements {Declared} */
export class JailSandbox extends BaseSandbox {
  id = "tooljail";
  #jail;
  /** How many of the file tools are running. They parse a command's output, so the model would not see news there. */
  #parsing = 0;

  /** @param {AdapterOptions & { initialFiles?: Record<string, string | Uint8Array> }} options */
  static async create({ initialFiles = {}, session = true, ...options } = {}) {
    const sandbox = new this({ ...options, session });
    try {
      await sandbox.initialize();
      for (const [path, content] of Object.entries(initialFiles)) await sandbox.#jail.putFile(path, content);
    } catch (error) {
      await sandbox.close();
      throw error;
    }
    return sandbox;
  }

  /** @param {AdapterOptions} options */
  constructor(options = {}) {
    super();
    this.#jail = new Jail(options);
  }

  get isRunning() {
    return this.#jail.isOpen;
  }

  async initialize() {
    await this.#jail.open();
  }

  close() {
    return this.#jail.close();
  }

  /** @param {string} command */
  async execute(command) {
    const result = await this.#jail.run(["bash", "-c", command]);
    const news = this.#parsing ? "" : await this.#jail.news();
    return {
      output: joinLines(streamText(result.stdout), streamText(result.stderr), summary(result), news),
      exitCode: result.exit_status,
      truncated: result.stdout.truncated || result.stderr.truncated,
    };
  }

  /** @template T @param {() => Promise<T>} tool */
  #withoutNews(tool) {
    this.#parsing++;
    return tool().finally(() => this.#parsing--);
  }

  /** @param {Parameters<BaseSandbox["ls"]>} args */
  ls(...args) {
    return this.#withoutNews(() => super.ls(...args));
  }

  /** @param {Parameters<BaseSandbox["read"]>} args */
  read(...args) {
    return this.#withoutNews(() => super.read(...args));
  }

  /** @param {Parameters<BaseSandbox["grep"]>} args */
  grep(...args) {
    return this.#withoutNews(() => super.grep(...args));
  }

  /** @param {Parameters<BaseSandbox["glob"]>} args */
  glob(...args) {
    return this.#withoutNews(() => super.glob(...args));
  }

  /** @param {Parameters<BaseSandbox["delete"]>} args */
  delete(...args) {
    return this.#withoutNews(() => super.delete(...args));
  }

  /** @param {[string, Uint8Array][]} files */
  async uploadFiles(files) {
    const responses = [];
    for (const [path, content] of files)
      responses.push({ path, error: await this.#jail.putFile(path, content).then(() => null, causeOf) });
    return responses;
  }

  /** @param {string[]} paths */
  async downloadFiles(paths) {
    const responses = [];
    for (const path of paths) {
      try {
        responses.push({ path, content: await this.#jail.getFile(path), error: null });
      } catch (error) {
        responses.push({ path, content: null, error: causeOf(error) });
      }
    }
    return responses;
  }
}
