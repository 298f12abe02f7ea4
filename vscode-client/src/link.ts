import { spawn } from "node:child_process";
import * as vscode from "vscode";
import { CloseAction, ErrorAction, LanguageClient } from "vscode-languageclient/node";
import { LastingFixes } from "./fixes";
import { lastLine, reason } from "./text";

class QuietClient extends LanguageClient {
  /** The session reconnects, and tells the user only when that fails. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

/** One run of `loopd lsp`. Ending it leaves the server, and its work, running. */
export interface Link {
  client: LanguageClient;
  closed: Promise<unknown>;
  close(): void;
}

export async function openLink(
  program: string,
  folder: vscode.WorkspaceFolder,
  start: boolean,
  log: vscode.LogOutputChannel,
  stateFolder: string,
): Promise<Link> {
  const relay = spawn(program, start ? ["lsp"] : ["lsp", "--no-start"], { cwd: folder.uri.fsPath });
  let complaint = "";
  relay.stderr.on("data", (data: Buffer) => (complaint += data.toString()));
  relay.on("error", (error) => (complaint = reason(error)));
  const closed = new Promise((resolve) => relay.on("close", resolve));
  const fixes = new LastingFixes();
  void closed.then(() => fixes.dispose());
  const client = new QuietClient(
    "loopd",
    "Loopd",
    () => Promise.resolve({ reader: relay.stdout, writer: relay.stdin, detached: true }),
    {
      workspaceFolder: folder,
      // Isolated work is in worktrees under the server's own folder.
      documentSelector: [folder.uri, vscode.Uri.file(stateFolder)].map((uri) => ({
        scheme: "file",
        pattern: { baseUri: uri.toString(), pattern: "**/*" },
      })),
      outputChannel: log,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => ({ action: CloseAction.DoNotRestart, handled: true, message: "The connection ended." }),
      },
      middleware: {
        async provideCodeActions(document, range, context, token, next) {
          return (await next(document, range, context, token))?.map((fix) => fixes.adopt(fix));
        },
        // Two folders of one repository hear of the same problems.
        handleDiagnostics(uri, diagnostics, next) {
          if ((vscode.workspace.getWorkspaceFolder(uri) ?? folder).index === folder.index)
            next(uri, diagnostics);
        },
      },
    },
  );
  const started = client.start().then(
    () => true,
    () => false,
  );
  if (await Promise.race([started, closed.then(() => false)])) {
    return { client, closed, close: () => relay.kill() };
  }
  relay.kill();
  await closed;
  throw new Error(lastLine(complaint) || `${program} lsp ended without an answer.`);
}
