// The pre step: starts the agent, outside the job's process tree.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { getState, info, saveState } from "@actions/core";
import { exec } from "@actions/exec";
import { harmlessly } from "./harmless.ts";
import { downloadProgram } from "./program.ts";
import { askAgent } from "./socket.ts";

const FLEETS_SOCKET = "/run/runprint/hook.sock";
/** They pass through a command line, so no other variable may: it could hold a token. */
const SETTINGS = /^RUNPRINT_(BTF|CREDENTIAL_PATH|DAEMON_SOCKET|DEDICATED_HOST|RESOLVER|RING_KIB|SCOPE|TRUSTED_PROXY)$/;

async function checkRunner(): Promise<void> {
  if (process.platform !== "linux") throw new Error("Runprint records only Linux runners");
  const parent = await readFile(`/proc/${process.ppid}/comm`, "utf8").catch(() => "");
  if (parent.trim() !== "Runner.Worker") throw new Error("Runprint's action cannot record a job that runs in a container");
  const sudo = await exec("sudo", ["-n", "true"], { silent: true }).catch(() => 1);
  if (sudo !== 0 && process.getuid?.() !== 0) throw new Error("the runner has no sudo without a password");
}

async function startAgent(program: string, socket: string): Promise<void> {
  const { env } = process;
  const settings = Object.entries(env).filter(([name]) => SETTINGS.test(name));
  // With a fork, and without the runner's variables, it is no leftover for the runner to kill.
  const words = [
    ...(process.getuid?.() === 0 ? [] : ["sudo", "-n"]),
    ...["setsid", "--fork", "env", "-i", ...settings.map(([name, value]) => `${name}=${value}`)],
    ...[program, "action", "record", `--worker=${process.ppid}`, `--socket=${socket}`],
    ...[`--action-repository=${env.GITHUB_ACTION_REPOSITORY ?? ""}`, `--runner-name=${env.RUNNER_NAME ?? ""}`],
    ...(env.RUNNER_ENVIRONMENT === "github-hosted" ? ["--dedicated-host"] : []),
  ];
  const agent = spawn(words[0], words.slice(1), { stdio: ["ignore", "pipe", "pipe"], cwd: "/" });
  const failure = text(agent.stderr).then((said) => Promise.reject(new Error(said || "the agent has ended")));
  await Promise.race([once(agent.stdout, "data"), failure]);
}

harmlessly(async () => {
  if (getState("started")) return;
  saveState("started", "true");
  const fleets = await askAgent(process.env.RUNPRINT_HOOK_SOCKET ?? FLEETS_SOCKET).catch(() => []);
  if (fleets.length > 0) return info("This runner's own agent is recording the job.");
  await checkRunner();
  const [program, socket] = [await downloadProgram(), `/run/runprint-job-${process.ppid}.sock`];
  await startAgent(program, socket);
  saveState("program", program);
  saveState("socket", socket);
  info("Runprint is recording this job.");
  // The agent holds its end of the pipes until the job is over.
  process.exit(0);
});
