#!/usr/bin/env node
// Hosts the example workflow and its model calls. It alone holds the API key, and it runs no tool.
import { fileURLToPath } from "node:url";
import { Worker } from "@temporalio/worker";
import { command } from "../../command.mjs";
import { connect } from "../connect.js";
import { think } from "./model.js";

const USAGE = `usage: agent.js

Serves the workflow "agent" on the task queue "agent". OPENAI_BASE_URL, OPENAI_MODEL and OPENAI_API_KEY name the model.
TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and TEMPORAL_API_KEY name the server. See tooljail-workers(7).`;

await command(USAGE, async () => {
  for (const name of ["OPENAI_BASE_URL", "OPENAI_MODEL"]) if (!process.env[name]) throw new Error(`set ${name}`);
  const server = await connect();
  const workflowsPath = fileURLToPath(new URL("workflows.js", import.meta.url));
  const worker = await Worker.create({ ...server, taskQueue: "agent", workflowsPath, activities: { think } });
  await worker.run();
  await server.connection.close();
});
