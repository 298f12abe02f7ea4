import * as vscode from "vscode";
import { findProgram } from "./program";
import type { Sessions } from "./sessions";

/** Gives the editor's own agents Loopd's tools, one server for each folder. */
export function offerMcpServers(context: vscode.ExtensionContext, sessions: Sessions): void {
  // Editors that are forked from VS Code may lack this API.
  if (!(vscode as { lm?: Partial<typeof vscode.lm> }).lm?.registerMcpServerDefinitionProvider) return;
  const changed = new vscode.EventEmitter<void>();
  const refresh = () => changed.fire();
  const { version } = context.extension.packageJSON as { version: string };

  async function provideMcpServerDefinitions(): Promise<vscode.McpServerDefinition[]> {
    const program = await findProgram().catch(() => undefined);
    if (!program) return [];
    return sessions.all.map(({ folder }, _, all) => {
      const label = all.length > 1 ? `Loopd (${folder.name})` : "Loopd";
      const server = new vscode.McpStdioServerDefinition(
        label,
        program,
        ["mcp", "--owner", "vscode"],
        {},
        version,
      );
      server.cwd = folder.uri;
      return server;
    });
  }

  context.subscriptions.push(
    vscode.lm.registerMcpServerDefinitionProvider("loopd", {
      onDidChangeMcpServerDefinitions: changed.event,
      provideMcpServerDefinitions,
    }),
    vscode.workspace.onDidChangeWorkspaceFolders(refresh),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("loopd")) refresh();
    }),
  );
}
