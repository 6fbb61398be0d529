#!/usr/bin/env node
// A Temporal worker that hands its activities to the tooljail service of this host.
import { hostname } from "node:os";
import { parseArgs } from "node:util";
import { Worker } from "@temporalio/worker";
import { command, reachService } from "../command.mjs";
import { hostActivities, sharedActivities } from "./activities.js";
import { connect } from "./connect.js";

const USAGE = `usage: worker.js [--socket PATH] [--queue NAME] [--host NAME]

  --socket PATH  the service; default $TOOLJAIL_SOCKET
  --queue NAME   the task queue that all hosts share; default tooljail
  --host NAME    this service's own queue is QUEUE@NAME; default the host name

TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and TEMPORAL_API_KEY name the server. See tooljail-workers(7).`;

await command(USAGE, async () => {
  const text = /** @type {const} */ ({ type: "string" });
  const { values } = parseArgs({ options: { socket: text, queue: text, host: text } });
  const { socket, queue = "tooljail", host = hostname() } = values;
  const hostQueue = `${queue}@${host}`;
  const client = await reachService(socket);
  // The news of a cancel comes as the reply to a heartbeat, and the SDK would hold those back for up to a minute.
  const options = { ...(await connect()), maxHeartbeatThrottleInterval: 1000, defaultHeartbeatThrottleInterval: 1000 };
  const workers = [
    await Worker.create({ ...options, taskQueue: queue, activities: sharedActivities(client, hostQueue) }),
    await Worker.create({ ...options, taskQueue: hostQueue, activities: hostActivities(client) }),
  ];
  await Promise.all(workers.map((worker) => worker.run()));
  await options.connection.close();
});
