// Asks an agent for the calling job's record.

import { connect } from "node:net";
import { buffer } from "node:stream/consumers";

const PATIENCE_MS = 30_000;

/** The reply is empty if the agent has no record for this process. */
export function askAgent(socket: string, request?: string): Promise<Buffer> {
  const connection = connect(socket);
  connection.setTimeout(PATIENCE_MS, () => connection.destroy(new Error("the agent did not answer")));
  // An agent that reads no request may have replied and hung up already.
  if (request !== undefined) connection.end(request);
  return buffer(connection);
}
