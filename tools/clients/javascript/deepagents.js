// A sandbox for LangGraph's deepagents. deepagents.d.ts describes it.
import { BaseSandbox } from "deepagents";
import { Client, ServiceError, TransferError } from "./index.js";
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
  #client;
  #place;

  /** @param {AdapterOptions} options */
  constructor({ client = new Client(), ...place } = {}) {
    super();
    this.#client = client;
    this.#place = place;
  }

  /** @param {string} command */
  async execute(command) {
    const result = await this.#client.run(["bash", "-c", command], this.#place);
    return {
      output: joinLines(streamText(result.stdout), streamText(result.stderr), summary(result)),
      exitCode: result.exit_status,
      truncated: result.stdout.truncated || result.stderr.truncated,
    };
  }

  /** @param {[string, Uint8Array][]} files */
  async uploadFiles(files) {
    const responses = [];
    for (const [path, content] of files)
      responses.push({ path, error: await this.#client.putFile(path, content, this.#place).then(() => null, causeOf) });
    return responses;
  }

  /** @param {string[]} paths */
  async downloadFiles(paths) {
    const responses = [];
    for (const path of paths) {
      try {
        responses.push({ path, content: await this.#client.getFile(path, this.#place), error: null });
      } catch (error) {
        responses.push({ path, content: null, error: causeOf(error) });
      }
    }
    return responses;
  }
}
