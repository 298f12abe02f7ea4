import * as vscode from "vscode";
import { Session } from "./session";

/** A session for each folder of the workspace. */
export class Sessions implements vscode.Disposable {
  private readonly byKey = new Map<string, Session>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private readonly added = new vscode.EventEmitter<Session>();
  readonly onAdd = this.added.event;

  constructor(private readonly log: vscode.LogOutputChannel) {}

  get all(): Session[] {
    return [...this.byKey.values()];
  }

  /** One for each server: the folders and worktrees of a repository share theirs. */
  get shown(): Session[] {
    const filled = this.all.filter((session) => session.cards.size);
    return filled.filter((it) => filled.find((other) => other.status?.socket === it.status?.socket) === it);
  }

  get(key: string): Session | undefined {
    return this.byKey.get(key);
  }

  holding(uri: vscode.Uri | undefined): Session | undefined {
    const folder = uri && vscode.workspace.getWorkspaceFolder(uri);
    return folder && this.byKey.get(folder.uri.toString());
  }

  matchFolders(): void {
    const folders = (vscode.workspace.workspaceFolders ?? []).filter(
      (folder) => folder.uri.scheme === "file",
    );
    for (const [key, session] of this.byKey) {
      if (folders.some((folder) => folder.uri.toString() === key)) continue;
      this.byKey.delete(key);
      session.dispose();
    }
    for (const folder of folders.filter(({ uri }) => !this.byKey.has(uri.toString()))) {
      const session = new Session(folder, this.log);
      this.byKey.set(session.key, session);
      session.onChange(() => this.changed.fire());
      this.added.fire(session);
      void session.probe();
    }
    this.changed.fire();
  }

  probe(looking = false): void {
    for (const session of this.all) void session.probe(looking);
  }

  /** Asks only when there are several folders. */
  async choose(): Promise<Session | undefined> {
    if (!this.byKey.size) throw new Error("Loopd works in a folder. Open one first.");
    if (this.byKey.size === 1) return this.all[0];
    const options = { placeHolder: "In which folder?", ignoreFocusOut: true };
    const folder = await vscode.window.showWorkspaceFolderPick(options);
    return this.holding(folder?.uri);
  }

  dispose(): void {
    for (const session of this.all) session.dispose();
  }
}
