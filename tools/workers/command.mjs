// What the workers share as commands.
import { Client } from "../clients/javascript/index.js";

/**
 * A client of a service that answers, so that a worker with none takes no task.
 * @param {string} [socket]
 */
export async function reachService(socket) {
  const client = new Client(socket);
  await client.describe();
  return client;
}

/**
 * Runs `main`, unless help is asked for. A failure is one line and the status 125.
 * @param {string} usage @param {() => Promise<void>} main
 */
export async function command(usage, main) {
  if (process.argv.includes("--help") || process.argv.includes("-h")) return console.log(usage);
  try {
    await main();
  } catch (error) {
    console.error(`worker: ${error instanceof Error ? error.message : error} (see --help)`);
    process.exit(125);
  }
}
