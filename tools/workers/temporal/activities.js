// Jailed calls as Temporal activities.
import { ApplicationFailure, CancelledFailure, Context } from "@temporalio/activity";
import { attend, isPermanent, keyOf } from "../call.mjs";

/** @import { Client, Document } from "../../clients/javascript/index.js" */
/** @typedef {Document & { argv: string[], key?: string }} Request The params of `run` in tooljail-protocol(7). */

/**
 * Temporal ends an attempt in the same way whether or not another will follow, so the server is asked.
 * @param {Context} context
 */
async function willBeRetried({ client, info }) {
  if (!info.workflowExecution) return true;
  const { workflowId, runId } = info.workflowExecution;
  const { status, raw } = await client.workflow.getHandle(workflowId, runId).describe();
  return status.name === "RUNNING" && raw.pendingActivities?.some(({ activityId }) => activityId === info.activityId);
}

/** @param {Context} context */
async function isWanted(context) {
  context.heartbeat();
  if (!context.cancellationSignal.aborted) return true;
  if (context.cancellationDetails?.cancelRequested || !(await willBeRetried(context))) return false;
  throw new Error("this attempt is over; the call runs on, for the next one to join");
}

/** @param {Client} client @param {Request} request */
async function run(client, request) {
  const context = Context.current();
  const { workflowExecution, activityRunId, activityId } = context.info;
  const key = request?.key ?? keyOf("temporal", workflowExecution?.runId ?? activityRunId, activityId);
  const result = await attend(client, { ...request, key }, () => isWanted(context)).catch((error) => {
    throw isPermanent(error) ? ApplicationFailure.nonRetryable(error.message, "ServiceError", error.code) : error;
  });
  if (result.outcome === "canceled" && context.cancellationSignal.aborted) throw new CancelledFailure("canceled");
  return result;
}

/**
 * For the queue that one host polls. A retry reaches the service that knows its key.
 * @param {Client} client
 */
export const hostActivities = (client) => ({
  run: (/** @type {Request} */ request) => run(client, request),
});

/**
 * For the queue that all hosts poll. It has no `run`, so that a call with effects cannot land here by mistake.
 * @param {Client} client @param {string} hostQueue
 */
export const sharedActivities = (client, hostQueue) => ({
  pickHost: async () => hostQueue,
  runAnywhere: (/** @type {Request} */ request) => run(client, request),
});
