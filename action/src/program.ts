// Gets the `runprint` program that this commit of the action was released with.

import { createHash } from "node:crypto";
import { chmod, readFile } from "node:fs/promises";
import { info } from "@actions/core";
import { downloadTool } from "@actions/tool-cache";

/** By Node's name of the processor. */
type Release = Partial<Record<string, { url: string; sha256: string }>>;

export async function downloadProgram(): Promise<string> {
  const release: Release = JSON.parse(await readFile(new URL("release.json", import.meta.url), "utf8"));
  const pinned = process.platform === "linux" ? release[process.arch] : undefined;
  if (!pinned) throw new Error(`there is no program for ${process.platform} on ${process.arch}`);
  info(`Downloading ${pinned.url}`);
  const path = await downloadTool(pinned.url);
  info("Checking its checksum.");
  const sha256 = createHash("sha256").update(await readFile(path)).digest("hex");
  if (sha256 !== pinned.sha256) throw new Error(`${pinned.url} does not have the pinned checksum`);
  await chmod(path, 0o755);
  return path;
}
