// The shell of the OpenAI Agents SDK's shell tool. openai-agents.d.ts describes it.
import { ServiceError } from "./index.js";
import { Jail } from "./jail.js";
import { joinLines, streamText, summary } from "./summary.js";

/** @import { Shell } from "@openai/agents" */
/** @import { AdapterOptions } from "./index.js" */
/** @import { JailShell as Declared, ShellAction, ShellOutput } from "./openai-agents.js" */

/**
 * @implements {Declared}
 * @implements {Shell}
 */
export class JailShell {
  #jail;

  /** @param {AdapterOptions} options */
  constructor(options = {}) {
    this.#jail = new Jail(options);
  }

  /** @param {ShellAction} action */
  async run({ commands, timeoutMs, maxOutputLength }) {
    /** @type {ShellOutput[]} */
    const output = [];
    for (const command of commands) {
      const result = await this.#call(["bash", "-c", command], timeoutMs);
      output.push({
        stdout: streamText(result.stdout, maxOutputLength),
        stderr: joinLines(streamText(result.stderr, maxOutputLength), summary(result), await this.#jail.news()),
        outcome: result.limit === "wall_time" ? { type: "timeout" } : { type: "exit", exitCode: result.exit_status },
      });
    }
    return { output, maxOutputLength };
  }

  close() {
    return this.#jail.close();
  }

  /** @param {string[]} argv @param {number} [timeoutMs] */
  async #call(argv, timeoutMs) {
    try {
      if (timeoutMs) return await this.#jail.run(argv, { limits: { wall_time: `${timeoutMs}ms` } });
    } catch (error) {
      // The model asked for more time than the policy gives. Nothing ran, and the policy's limit will do.
      if (!(error instanceof ServiceError && error.code === ServiceError.NOT_PERMITTED)) throw error;
    }
    return this.#jail.run(argv);
  }
}
