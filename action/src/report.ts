// The reporting workflow's one step.

import { getInput, setFailed } from "@actions/core";
import { exec } from "@actions/exec";
import { downloadProgram } from "./program.ts";

try {
  const { GITHUB_SERVER_URL = "", GITHUB_API_URL = "", GITHUB_REPOSITORY = "" } = process.env;
  const env = {
    RUNPRINT_GITHUB_URL: GITHUB_SERVER_URL,
    RUNPRINT_GITHUB_API_URL: GITHUB_API_URL,
    ...process.env,
    RUNPRINT_GITHUB_TOKEN: getInput("token", { required: true }),
  };
  const words = ["action", "report", "--repo", GITHUB_REPOSITORY, "--run", getInput("run", { required: true })];
  await exec(`"${await downloadProgram()}"`, words, { env });
} catch (error) {
  setFailed(error instanceof Error ? error : String(error));
}
