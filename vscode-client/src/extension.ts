import * as vscode from "vscode";
import { Documents } from "./documents";
import { offerMcpServers } from "./mcp";
import { type AboutCommand, type DocumentResult, type FileLocation, USER_TOOLS } from "./protocol";
import { reporting, Runner, whisper } from "./runner";
import type { Args } from "./session";
import { Sessions } from "./sessions";
import { showSidebar } from "./sidebar";
import { Terminals } from "./terminals";

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("Loopd", { log: true });
  const sessions = new Sessions(log);
  const documents = new Documents(context);
  const terminals = new Terminals(context, sessions);
  const { executeCommand, registerCommand } = vscode.commands;

  const runner = new Runner(sessions, {
    message(_, { message }: { message?: string }) {
      if (message) whisper(message);
    },
    document: (session, { document }: DocumentResult) => documents.show(session, document),
    diff: documents.showDiff.bind(documents),
    terminal(session, { command }: AboutCommand) {
      terminals.show(session, command.id, command.title);
    },
    folder: (_, { folder }: { folder: string }) =>
      executeCommand("vscode.openFolder", vscode.Uri.file(folder), { forceNewWindow: true }),
    location: (_, { path, line }: FileLocation) =>
      vscode.window.showTextDocument(vscode.Uri.file(path), {
        selection: new vscode.Range(line - 1, 0, line - 1, 0),
      }),
    chat: (session, { document }: DocumentResult) => documents.show(session, document),
  });

  async function connect(): Promise<void> {
    await (await sessions.choose())?.connect();
  }

  async function runCodeAction(tool: string, args: Args): Promise<void> {
    const session =
      sessions.holding(vscode.window.activeTextEditor?.document.uri) ?? (await sessions.choose());
    if (session) await runner.run(session, tool, args);
  }

  context.subscriptions.push(
    log,
    sessions,
    ...USER_TOOLS.map((tool) =>
      registerCommand(`loopd.${tool}`, (from) => reporting(runner.command(tool, from))),
    ),
    registerCommand("loopd.runOperation", (tool: string, args: Args) => reporting(runCodeAction(tool, args))),
    registerCommand("loopd.connect", () => reporting(connect())),
    registerCommand("loopd.palette", () => executeCommand("workbench.action.quickOpen", ">Loopd: ")),
    sessions.onAdd((session) =>
      session.on("loopd/inbox/message", (message) => {
        if (sessions.shown.includes(session)) void reporting(runner.announce(session, message));
      }),
    ),
    vscode.workspace.onDidChangeWorkspaceFolders(() => sessions.matchFolders()),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("loopd")) sessions.probe();
    }),
    vscode.workspace.onDidSaveTextDocument(({ uri }) => {
      sessions.holding(uri)?.notify("textDocument/didSave", { textDocument: { uri: uri.toString() } });
    }),
  );
  showSidebar(context, sessions);
  sessions.matchFolders();
  offerMcpServers(context, sessions);
}
