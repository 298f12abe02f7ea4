import * as vscode from "vscode";

type Fix = vscode.Command | vscode.CodeAction;

let registered = 0;

/**
 * Gives each quick fix a command without arguments. The editor forgets a fix's arguments whenever the file's
 * problems change, which a running loop makes them do, and the menu that is open would then fail.
 */
export class LastingFixes implements vscode.Disposable {
  private readonly commands = new Map<string, { id: string; registration: vscode.Disposable }>();

  adopt(fix: Fix): Fix {
    if (fix instanceof vscode.CodeAction && fix.command) fix.command = this.lasting(fix.command);
    return fix;
  }

  dispose(): void {
    for (const { registration } of this.commands.values()) registration.dispose();
    this.commands.clear();
  }

  private lasting({ title, command, arguments: args = [] }: vscode.Command): vscode.Command {
    const key = JSON.stringify([command, args]);
    let known = this.commands.get(key);
    if (!known) {
      const id = `loopd.fix.${String(++registered)}`;
      const run = () => vscode.commands.executeCommand(command, ...(args as unknown[]));
      known = { id, registration: vscode.commands.registerCommand(id, run) };
      this.commands.set(key, known);
    }
    return { title, command: known.id };
  }
}
