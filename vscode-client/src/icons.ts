import * as vscode from "vscode";
import type { Node } from "./protocol";

// None of them spins: an animation costs the editor CPU, and a loop runs for hours.
const MARKS: Record<Node["state"], [icon: string, colour: string]> = {
  running: ["play-circle", "charts.blue"],
  waiting: ["watch", "list.warningForeground"],
  pending: ["circle-large-outline", "descriptionForeground"],
  paused: ["debug-pause", "list.warningForeground"],
  done: ["pass", "testing.iconPassed"],
  blocked: ["warning", "list.warningForeground"],
  failed: ["error", "list.errorForeground"],
  stopped: ["stop-circle", "descriptionForeground"],
  info: ["info", "descriptionForeground"],
};

export function stateIcon(state: Node["state"]): vscode.ThemeIcon {
  const [icon, colour] = MARKS[state];
  return new vscode.ThemeIcon(icon, new vscode.ThemeColor(colour));
}
