// An agent as a workflow: a model proposes commands, jails run them, and a change waits for a person's signal.
import { condition, defineQuery, defineSignal, proxyActivities, setHandler } from "@temporalio/workflow";
import { joinLines, streamText, summary } from "../../../clients/javascript/summary.js";

/** @import { Result } from "../../../clients/javascript/index.js" */
/** @import { hostActivities, sharedActivities } from "../activities.js" */
/** @import { Message, think } from "./model.js" */

const MOST_TURNS = 50;
const timeouts = { startToCloseTimeout: 3_600_000, heartbeatTimeout: 5000 };

/** @type {{ think: typeof think }} */
const model = proxyActivities({ startToCloseTimeout: 300_000, retry: { maximumAttempts: 8 } });
/** @type {ReturnType<typeof sharedActivities>} */
const anyHost = proxyActivities({ ...timeouts, taskQueue: "tooljail" });

/** @param {Result} result */
const forModel = (result) =>
  joinLines(streamText(result.stdout), streamText(result.stderr), summary(result), `exit ${result.exit_status}`);

/**
 * Holds no worker while it waits. The signal names its question, so a repeated yes cannot approve the next one.
 * @param {string} id @param {string} command
 */
async function approval(id, command) {
  /** @type {boolean | undefined} */
  let allowed;
  setHandler(defineQuery("pending"), () => (allowed === undefined ? { id, command } : {}));
  setHandler(defineSignal("approval"), (/** @type {{ id?: string, allow?: boolean } | void} */ answer) => {
    if (answer?.id === id) allowed ??= answer.allow === true;
  });
  await condition(() => allowed !== undefined);
  return allowed;
}

/** @param {string} task */
export async function agent(task) {
  /** @type {Message[]} */
  const messages = [{ role: "user", content: task }];
  /** @type {ReturnType<typeof hostActivities> | undefined} */
  let home;
  setHandler(defineQuery("pending"), () => ({}));

  /** @param {string} id @param {string} tool @param {string} command */
  async function act(id, tool, command) {
    const argv = ["bash", "-c", command];
    // Any host can look, until one holds a change.
    if (tool === "inspect") return forModel(await (home?.run ?? anyHost.runAnywhere)({ argv, policy: "readonly" }));
    if (!(await approval(id, command))) return "A person refused this command.";
    home ??= proxyActivities({ ...timeouts, taskQueue: await anyHost.pickHost() });
    return forModel(await home.run({ argv, policy: "publish", approved: true }));
  }

  for (let turn = 0; turn < MOST_TURNS; turn++) {
    const { message, calls } = await model.think(messages);
    if (!calls.length) return message.content;
    messages.push(message);
    for (const { id, tool, command } of calls)
      messages.push({ role: "tool", tool_call_id: id, content: await act(String(messages.length), tool, command) });
  }
  return `No answer after ${MOST_TURNS} turns.`;
}
