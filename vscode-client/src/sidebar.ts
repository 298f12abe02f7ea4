import * as vscode from "vscode";
import { CARDS, type Pill } from "./protocol";
import type { Sessions } from "./sessions";
import { inert } from "./text";
import { CardTree } from "./tree";

const PILL_ICONS: Record<Pill["state"], string> = {
  attention: "bell-dot",
  waiting: "watch",
  running: "sync",
  idle: "pass",
};
const LONGEST_PILL = 80;

/** The views, their badge, and the pill in the status bar. */
export function showSidebar(context: vscode.ExtensionContext, sessions: Sessions): void {
  const trees = new Map(CARDS.map((card) => [card, new CardTree(card, sessions)]));
  const pill = vscode.window.createStatusBarItem("loopd.pill", vscode.StatusBarAlignment.Left, 1);
  pill.name = "Loopd";
  const contexts = new Map<string, unknown>();

  function setContext(name: string, value: unknown): void {
    if (contexts.get(name) !== value) void vscode.commands.executeCommand("setContext", name, value);
    contexts.set(name, value);
  }

  function drawPill(pills: Pill[]): void {
    const [state, icon] =
      Object.entries(PILL_ICONS).find(([name]) => pills.some((it) => it.state === name)) ?? [];
    if (!icon) {
      pill.hide();
      return;
    }
    const text = pills.map((it) => it.text).join(" · ");
    pill.text = `$(${icon}) ${inert(text.length > LONGEST_PILL ? `${text.slice(0, LONGEST_PILL)}…` : text)}`;
    pill.tooltip = pills.map((it) => it.tooltip).join("\n");
    pill.backgroundColor =
      state === "attention" ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    pill.show();
  }

  function draw(): void {
    const hiding = context.workspaceState.get("hidingCompleted", false);
    const states = sessions.all.map((session) => session.state);
    const state = ["connected", "connecting", "missing", "stopped"].find((name) =>
      states.some((it) => it === name),
    );
    setContext("loopd.hidingCompleted", hiding);
    setContext("loopd.state", state === "connected" ? undefined : state);
    for (const tree of trees.values()) tree.refresh(hiding);
    const pills = sessions.shown.flatMap((session) => (session.pill?.text ? [session.pill] : []));
    drawPill(pills);
    pill.command = pills.every((it) => it.state === "idle") ? "loopd.inbox.focus" : "loopd.progress.focus";
    const counts = sessions.shown.map(({ pill }) => Math.max(pill?.attention ?? 0, pill?.unseen ?? 0));
    const value = counts.reduce((sum, it) => sum + it, 0);
    const view = trees.get("inbox")?.view;
    if (view) view.badge = { value, tooltip: `${value} waiting for you` };
  }

  async function hide(hiding: boolean): Promise<void> {
    await context.workspaceState.update("hidingCompleted", hiding);
    draw();
  }

  context.subscriptions.push(
    pill,
    sessions.onChange(draw),
    vscode.commands.registerCommand("loopd.hideCompleted", () => hide(true)),
    vscode.commands.registerCommand("loopd.showCompleted", () => hide(false)),
    sessions.onAdd((session) => [...trees.values()].some(({ view }) => view.visible) && session.probe(true)),
  );
  for (const [card, tree] of trees) {
    context.subscriptions.push(
      tree.view,
      vscode.commands.registerCommand(`loopd.${card}.unfold`, tree.unfold.bind(tree)),
      tree.view.onDidChangeVisibility(({ visible }) => {
        if (visible) sessions.probe(true);
      }),
    );
  }
}
