#!/usr/bin/env node
// A Conductor worker that hands its tasks to the tooljail service of this host.
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { NonRetryableException, TaskClient, TaskManager, createConductorClient } from "@io-orkes/conductor-javascript";
import { attend, isPermanent, keyOf } from "../call.mjs";
import { command, reachService } from "../command.mjs";
import { codeTask, runTask, toolTask } from "./tasks.js";

/** @import { Task } from "@io-orkes/conductor-javascript" */
/** @import { Client } from "../../clients/javascript/index.js" */
/** @import { Kind, Place } from "./tasks.js" */

const USAGE = `usage: worker.js [OPTION...]

  --socket PATH        the service; default $TOOLJAIL_SOCKET
  --domain NAME        take only the tasks of this domain
  --policy NAME        the policy of every task that names none
  --workdir DIR        likewise, beneath the service's root
  --tool NAME=COMMAND  serve Agentspan's tool NAME with this shell command; repeatable
  --code AGENT         serve Agentspan's AGENT_execute_code; repeatable

With neither --tool nor --code, it serves the task tooljail_run. CONDUCTOR_SERVER_URL, CONDUCTOR_AUTH_KEY and
CONDUCTOR_AUTH_SECRET name the server. See tooljail-workers(7).`;

/** @param {Place} place @param {string[]} tools @param {string[]} agents */
function kindsByName(place, tools, agents) {
  const kinds = new Map(agents.map((agent) => [`${agent}_execute_code`, codeTask(place)]));
  for (const tool of tools) {
    const [, name, script] = /^([^=]+)=(.+)$/s.exec(tool) ?? [];
    if (!name || kinds.has(name)) throw new Error(`--tool ${tool}: give NAME=COMMAND, with each name once`);
    kinds.set(name, toolTask(place, script));
  }
  return kinds.size ? kinds : new Map([["tooljail_run", runTask(place)]]);
}

/**
 * Conductor does not tell a worker of a cancel. A task that has only timed out keeps its call, for a retry to join.
 * @param {TaskClient} server @param {Task} task
 */
async function isWanted(server, { taskId = "" }) {
  const now = await server.getTask(taskId).catch(() => undefined);
  return now?.status !== "CANCELED";
}

/** @param {Client} client @param {TaskClient} server @param {Kind} kind @param {Task} task */
async function execute(client, server, kind, task) {
  if (task.externalInputPayloadStoragePath)
    throw new NonRetryableException("the input is in external storage; put large data in the workdir instead");
  const request = kind.request(task.inputData ?? {});
  const key = String(request.key ?? keyOf(task.workflowInstanceId, task.referenceTaskName, task.iteration ?? 0));
  const result = await attend(client, { ...request, key }, () => isWanted(server, task)).catch((error) => {
    throw isPermanent(error) ? new NonRetryableException(error.message) : error;
  });
  return { status: /** @type {const} */ ("COMPLETED"), outputData: kind.output(result) };
}

await command(USAGE, async () => {
  const text = /** @type {const} */ ({ type: "string" });
  const texts = /** @type {const} */ ({ type: "string", multiple: true });
  const options = { socket: text, domain: text, policy: text, workdir: text, tool: texts, code: texts };
  const { socket, domain, tool = [], code = [], ...place } = parseArgs({ options }).values;
  const kinds = kindsByName(place, tool, code);
  if (!process.env.CONDUCTOR_SERVER_URL) throw new Error("set CONDUCTOR_SERVER_URL");
  const client = await reachService(socket);
  const connection = await createConductorClient();
  const server = new TaskClient(connection);
  const workers = [...kinds].map(([taskDefName, kind]) => ({
    taskDefName,
    leaseExtendEnabled: true,
    execute: (/** @type {Task} */ task) => execute(client, server, kind, task),
  }));
  new TaskManager(connection, workers, { options: { domain, concurrency: availableParallelism() } }).startPolling();
});
