// Nothing that goes wrong in the action may fail or hold up the job.

import { appendFileSync } from "node:fs";
import { warning } from "@actions/core";

const DEADLINE_MS = 120_000;

function giveUp(cause: unknown): never {
  try {
    const reason = cause instanceof Error ? cause.message : String(cause);
    warning(`This job is not recorded: ${reason.trim().replace(/^(.*\n)*error: /, "")}`, { title: "Runprint" });
    const line = "**This job is not recorded by Runprint.** That says nothing about what it did.\n";
    appendFileSync(process.env.GITHUB_STEP_SUMMARY ?? "", line);
  } finally {
    process.exit(0);
  }
}

/** Runs a step. If it fails in any way, that is one warning. */
export function harmlessly(step: () => Promise<void>): void {
  process.on("uncaughtException", giveUp);
  setTimeout(() => giveUp("the step took too long"), DEADLINE_MS).unref();
  step().catch(giveUp);
}
