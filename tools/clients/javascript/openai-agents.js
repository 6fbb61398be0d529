// The shell of the OpenAI Agents SDK's shell tool. openai-agents.d.ts describes it.
import { Disconnected, ServiceError } from "./index.js";
import { Jail } from "./jail.js";
import { joinLines, marked, quote, streamText, summary } from "./summary.js";

/** @import { Shell } from "@openai/agents" */
/** @import { AdapterOptions } from "./index.js" */
/** @import { JailShell as Declared, ShellAction, ShellOutput } from "./openai-agents.js" */

const STATUS_REFUSED = 125;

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
      let result;
      try {
        result = await this.#call(["bash", "-c", command], timeoutMs);
      } catch (error) {
        // The SDK would show the model only the exception, as if the commands before it had not run.
        if (!output.length || !(error instanceof ServiceError || error instanceof Disconnected)) throw error;
        const stderr = marked([`no result, and no later command was run: ${quote(error.message)}`]);
        output.push({ stdout: "", stderr, outcome: { type: "exit", exitCode: STATUS_REFUSED } });
        break;
      }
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
