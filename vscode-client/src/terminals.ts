import * as vscode from "vscode";
import type { Offer } from "./protocol";
import type { Session } from "./session";
import type { Sessions } from "./sessions";
import { CommandTerminal } from "./terminal";
import { inert } from "./text";

type Titles = Record<string, string>;

/** The open terminals. The editor drops an extension's at a reload, so they are remembered here. */
export class Terminals {
  private readonly tabs = new Map<vscode.Terminal, { session: Session; id: string }>();

  constructor(
    private readonly context: vscode.ExtensionContext,
    sessions: Sessions,
    private readonly announce: (session: Session, text: string, offer: Offer) => unknown,
  ) {
    context.subscriptions.push(
      sessions.onAdd((session) => session.onConnect(() => this.restore(session))),
      vscode.window.onDidCloseTerminal((terminal) => {
        const tab = this.tabs.get(terminal);
        this.tabs.delete(terminal);
        if (tab && terminal.exitStatus?.reason === vscode.TerminalExitReason.User)
          this.forget(tab.session, tab.id);
      }),
    );
  }

  show(session: Session, id: string, title: string, preserveFocus = false): void {
    (this.find(session, id) ?? this.create(session, id, title)).show(preserveFocus);
  }

  private find(session: Session, id: string): vscode.Terminal | undefined {
    return [...this.tabs].find(([, tab]) => tab.session === session && tab.id === id)?.[0];
  }

  private create(session: Session, id: string, title: string): vscode.Terminal {
    const tab = { session, id };
    const pty = new CommandTerminal(session, id, {
      onDetach: () => this.forget(session, tab.id),
      onRestart: (next) => {
        this.forget(session, tab.id);
        tab.id = next;
        this.remember(session, { ...this.remembered(session), [next]: title });
      },
      onCut: (notice) =>
        this.announce(session, notice, {
          title: "Open log",
          tool: "loopd_command_log",
          args: { command_id: tab.id },
        }),
    });
    const iconPath = new vscode.ThemeIcon("sync");
    const terminal = vscode.window.createTerminal({ name: inert(title), pty, iconPath, isTransient: true });
    this.tabs.set(terminal, tab);
    this.remember(session, { ...this.remembered(session), [id]: title });
    return terminal;
  }

  private restore(session: Session): void {
    const nodes = [...(session.cards.get("commands")?.nodes.values() ?? [])];
    for (const [id, title] of Object.entries(this.remembered(session))) {
      if (!nodes.some((node) => node.args.command_id === id)) this.forget(session, id);
      else if (!this.find(session, id)) this.show(session, id, title, true);
    }
  }

  private remembered(session: Session): Titles {
    return this.context.workspaceState.get<Titles>(`terminals ${session.key}`, {});
  }

  private remember(session: Session, titles: Titles): void {
    void this.context.workspaceState.update(`terminals ${session.key}`, titles);
  }

  private forget(session: Session, id: string): void {
    this.remember(
      session,
      Object.fromEntries(Object.entries(this.remembered(session)).filter(([it]) => it !== id)),
    );
  }
}
