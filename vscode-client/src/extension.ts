import * as vscode from "vscode";
import { Chats } from "./chat";
import { Documents } from "./documents";
import { offerMcpServers } from "./mcp";
import { findProgram } from "./program";
import { reporting, showMessage } from "./notices";
import {
  type AboutCommand,
  type DocumentResult,
  type Done,
  type Folder,
  type Location,
  USER_TOOLS,
} from "./protocol";
import { registerChoices } from "./questions";
import { takeRemarks } from "./remarks";
import { Runner } from "./runner";
import type { Args } from "./session";
import { Sessions } from "./sessions";
import { showSidebar } from "./sidebar";
import { Terminals } from "./terminals";

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("Loopd", { log: true });
  const sessions = new Sessions(log);
  const documents = new Documents(context);
  const terminals = new Terminals(context, sessions, (session, text, offer) =>
    reporting(runner.goOn(session, text, [offer])),
  );
  const chats = new Chats(context, sessions, (session, tool) => runner.run(session, tool, {}));
  const { executeCommand, registerCommand } = vscode.commands;

  const runner: Runner = new Runner(sessions, {
    message: (_, result: Done) => showMessage(result),
    document: (session, { document }: DocumentResult) => documents.show(session, document),
    diff: documents.showDiff.bind(documents),
    terminal(session, { command }: AboutCommand) {
      terminals.show(session, command.id, command.title);
    },
    folder: (_, { folder }: Folder) =>
      executeCommand("vscode.openFolder", vscode.Uri.file(folder), { forceNewWindow: true }),
    location: (_, { path, line }: Location) =>
      vscode.window.showTextDocument(vscode.Uri.file(path), {
        selection: new vscode.Range(line - 1, 0, line - 1, 0),
      }),
    chat: chats.show.bind(chats),
  });

  async function connect(): Promise<void> {
    await Promise.all(sessions.all.map((it) => (it.state === "stopped" ? it.connect() : it.probe(true))));
    await findProgram();
  }

  async function runCodeAction(tool: string, args: Args): Promise<void> {
    const session =
      sessions.holding(vscode.window.activeTextEditor?.document.uri) ?? (await sessions.choose());
    if (session) await runner.run(session, tool, args);
  }

  context.subscriptions.push(
    log,
    sessions,
    registerChoices(),
    ...USER_TOOLS.map((tool) =>
      registerCommand(`loopd.${tool}`, (from) => reporting(runner.command(tool, from))),
    ),
    registerCommand("loopd.runOperation", (tool: string, args: Args) => reporting(runCodeAction(tool, args))),
    registerCommand("loopd.connect", () => reporting(connect())),
    registerCommand("loopd.palette", () => executeCommand("workbench.action.quickOpen", ">Loopd: ")),
    sessions.onAdd((session) =>
      session.on("loopd/inbox/message", (message) => {
        if (sessions.shown.includes(session) && !chats.isShowing(session, message))
          void reporting(runner.announce(session, message));
      }),
    ),
    vscode.workspace.onDidChangeWorkspaceFolders(() => sessions.matchFolders()),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("loopd")) sessions.probe();
    }),
  );
  takeRemarks(context, documents);
  showSidebar(context, sessions);
  sessions.matchFolders();
  offerMcpServers(context, sessions);
}
