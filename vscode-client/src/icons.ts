import * as vscode from "vscode";
import type { Node } from "./protocol";
import type { Session } from "./session";

// None of them spins: an animation costs the editor CPU, and a loop runs for hours.
const MARKS: Record<Node["state"], [icon: string, colour: string]> = {
  running: ["play-circle", "charts.blue"],
  waiting: ["watch", "list.warningForeground"],
  pending: ["circle-large-outline", "descriptionForeground"],
  paused: ["debug-pause", "list.warningForeground"],
  done: ["pass", "charts.green"],
  blocked: ["warning", "list.warningForeground"],
  failed: ["error", "list.errorForeground"],
  stopped: ["stop-circle", "descriptionForeground"],
  info: ["info", "descriptionForeground"],
};

/** A row of information takes the icon of what a click on it opens. */
export function nodeIcon({ operations }: Session, { state, open }: Node): vscode.ThemeIcon {
  const [icon, colour] = MARKS[state];
  const opens = state === "info" && open ? operations.get(open)?.binding?.icon : undefined;
  return new vscode.ThemeIcon(opens ?? icon, new vscode.ThemeColor(colour));
}
