import { execFile } from "node:child_process";
import { constants } from "node:fs";
import { access, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";
import { lastLine, reason } from "./text";

export class NotInstalled extends Error {}

export interface ServerStatus {
  running: boolean;
  hasWork: boolean;
  socket: string;
  log: string;
}

async function isProgram(path: string): Promise<boolean> {
  try {
    await access(path, constants.X_OK);
    return (await stat(path)).isFile();
  } catch {
    return false;
  }
}

/** The setting, then `PATH`. A relative path is never taken: it would name a file of the repository. */
export async function findProgram(): Promise<string> {
  const setting = vscode.workspace.getConfiguration("loopd").get("path", "").trim();
  const wanted = setting.replace(/^~(?=\/)/, homedir()) || "loopd";
  const folders = (process.env.PATH ?? "").split(delimiter);
  const candidates = wanted.includes("/") ? [wanted] : folders.map((folder) => join(folder, wanted));
  for (const path of candidates) {
    if (isAbsolute(path) && (await isProgram(path))) return path;
  }
  throw new NotInstalled(
    setting
      ? `The setting loopd.path names no program: ${setting}. Give an absolute path, or clear it to search PATH.`
      : "The loopd program is not on PATH. Run “uv tool install .” in a checkout of Loopd, or set loopd.path.",
  );
}

/** Starts nothing. */
export async function serverStatus(program: string, cwd: string): Promise<ServerStatus> {
  try {
    const options = { cwd, timeout: 60_000 };
    const { stdout } = await promisify(execFile)(program, ["server", "status", "--json"], options);
    return JSON.parse(stdout) as ServerStatus;
  } catch (cause) {
    const said = lastLine(reason(cause));
    throw new Error(
      `${program} doesn't answer as Loopd does (${said}). Install it again, or set loopd.path.`,
      { cause },
    );
  }
}
