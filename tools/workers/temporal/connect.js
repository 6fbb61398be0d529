// Reaches the Temporal server that the environment names, as Temporal's own command does.
import { NativeConnection } from "@temporalio/worker";

/** Returns options for `Worker.create`. */
export async function connect() {
  const { TEMPORAL_ADDRESS: address, TEMPORAL_API_KEY: apiKey, TEMPORAL_NAMESPACE: namespace } = process.env;
  return { connection: await NativeConnection.connect({ address, apiKey }), namespace };
}
