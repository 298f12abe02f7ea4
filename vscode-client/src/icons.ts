import * as vscode from "vscode";
import type { Node } from "./protocol";

const MARKS: Record<Node["state"], [icon: string, colour: string]> = {
  running: ["loading~spin", "charts.blue"],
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
