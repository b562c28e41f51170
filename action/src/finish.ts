// The post step: ends the record, and uploads it as an artifact or sends it to ingest.

import { mkdtemp, readdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DefaultArtifactClient } from "@actions/artifact";
import { getIDToken, getInput, getState } from "@actions/core";
import { getExecOutput } from "@actions/exec";
import { harmlessly } from "./harmless.ts";
import { askAgent } from "./socket.ts";

async function ingestSettings(): Promise<Record<string, string>> {
  const url = getInput("ingest").replace(/\/+$/, "");
  if (!url) return {};
  if (!process.env.ACTIONS_ID_TOKEN_REQUEST_URL) {
    throw new Error("ingest needs the permission `id-token: write`, which no pull request from a fork gets");
  }
  return { RUNPRINT_INGEST: url, RUNPRINT_OIDC_TOKEN: await getIDToken(url) };
}

harmlessly(async () => {
  const [program, socket] = [getState("program"), getState("socket")];
  if (!socket) return;
  // First of all, so that what follows is not in the record.
  const record = await askAgent(socket, getInput("job-status")).catch(() => Buffer.alloc(0));
  if (record.length === 0) throw new Error("the agent was stopped during the job");

  const folder = await mkdtemp(join(process.env.RUNNER_TEMP ?? tmpdir(), "runprint-"));
  const env = { ...(process.env as Record<string, string>), ...(await ingestSettings()) };
  const options = { env, input: record, silent: true, ignoreReturnCode: true };
  const saved = await getExecOutput(`"${program}"`, ["action", "save", "--artifact-dir", folder], options);
  if (saved.exitCode !== 0) throw new Error(saved.stderr);
  if (!saved.stdout) return;
  const files = (await readdir(folder)).map((name) => join(folder, name));
  await new DefaultArtifactClient().uploadArtifact(saved.stdout, files, folder);
});
