// The editor behind the SDK's apply_patch tool.
import { UserError, applyDiff } from "@openai/agents-core";
import { TransferError } from "../index.js";
import { joinLines, summary } from "../summary.js";

/** @import { ApplyPatchOperation, Editor } from "@openai/agents-core" */
/** @import { Workspace } from "./workspace.js" */

/**
 * Adds the rule that refused a transfer to its error, whose message is what the model reads.
 * @template T @param {Promise<T>} transfer
 */
export function explained(transfer) {
  return transfer.catch((error) => {
    if (error instanceof TransferError) error.message = joinLines(error.message, summary(error.result));
    throw error;
  });
}

/** @implements {Editor} */
export class JailEditor {
  #workspace;

  /** @param {Workspace} workspace */
  constructor(workspace) {
    this.#workspace = workspace;
  }

  /** @param {string} path */
  #real(path) {
    return this.#workspace.locate(path, { forWrite: true }).real;
  }

  /** @param {Extract<ApplyPatchOperation, { type: "create_file" }>} operation */
  createFile({ path, diff }) {
    return this.#edit(async () => {
      const [real, content] = [this.#real(path), applyDiff("", diff, "create")];
      if (await this.#workspace.test("-e", real)) throw new UserError(`The file exists already: ${path}`);
      await this.#workspace.jail.putFile(real, content);
    });
  }

  /** @param {Extract<ApplyPatchOperation, { type: "update_file" }>} operation */
  updateFile({ path, diff, moveTo }) {
    return this.#edit(async () => {
      const [from, to] = [this.#real(path), this.#real(moveTo || path)];
      const bytes = Buffer.from(await this.#workspace.jail.getFile(from));
      const text = String(bytes);
      if (!Buffer.from(text).equals(bytes)) throw new UserError(`The file is not UTF-8: ${path}`);
      const content = applyDiff(text, diff);
      if (to !== from) await this.#workspace.sh(`move ${path}`, 'mkdir -p "${2%/*}/"; mv -T "$1" "$2"', from, to);
      await this.#workspace.jail.putFile(to, content);
    });
  }

  /** @param {Extract<ApplyPatchOperation, { type: "delete_file" }>} operation */
  deleteFile({ path }) {
    return this.#edit(() => this.#workspace.sh(`delete ${path}`, 'unlink "$1"', this.#real(path)));
  }

  /** @param {() => Promise<unknown>} change */
  async #edit(change) {
    await explained(this.#workspace.inTurn(change));
    const news = await this.#workspace.jail.news();
    return news ? { output: `Patch applied.\n${news}` } : {};
  }
}
