import * as vscode from "vscode";
import { Feed } from "./feed";
import type { Charts, Diff, Document } from "./protocol";
import type { Args, Session } from "./session";

const SCHEME = "loopd";
const MOST_DIFFS = 30;

function tabUris({ input }: vscode.Tab): vscode.Uri[] {
  if (input instanceof vscode.TabInputText) return [input.uri];
  return input instanceof vscode.TabInputTextDiff ? [input.original, input.modified] : [];
}

/** Read-only documents: transcripts and logs that grow, reports, and the two sides of a diff. */
export class Documents implements vscode.TextDocumentContentProvider {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  private readonly feeds = new Map<string, Feed>();
  /** For each recent diff, its sides by URI. */
  private readonly diffs: Map<string, string>[] = [];
  private readonly origins = new WeakMap<Map<string, string>, { session: Session; loopId: string }>();
  private serial = 0;

  constructor(context: vscode.ExtensionContext) {
    context.subscriptions.push(
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
      vscode.workspace.onDidChangeTextDocument(keepEndInView),
      vscode.window.tabGroups.onDidChangeTabs(({ closed }) => {
        const open = new Set(allTabs().flatMap(tabUris).map(String));
        for (const uri of closed.flatMap(tabUris).map(String))
          if (!open.has(uri)) this.feeds.get(uri)?.dispose();
      }),
    );
    // Tabs that a reload brought back have lost their text.
    void vscode.window.tabGroups.close(
      allTabs().filter((tab) => tabUris(tab).some((uri) => uri.scheme === SCHEME)),
    );
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    const key = uri.toString();
    return (
      this.feeds.get(key)?.text ??
      this.diffs.find((sides) => sides.has(key))?.get(key) ??
      "Open this again from the Loopd view."
    );
  }

  /** The loop whose changed file this is. */
  originOf(uri: vscode.Uri): { session: Session; loopId: string } | undefined {
    const sides = this.diffs.find((it) => it.has(uri.toString()));
    return sides && uri.query.endsWith("/after") ? this.origins.get(sides) : undefined;
  }

  async show(session: Session, document: Document): Promise<void> {
    if (document.language === "markdown") document = await illustrated(session, document);
    const query = `${session.folder.index}/${document.id}`;
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${document.title.replaceAll("/", "∕")}`, query });
    // A connection follows a document once, whatever its title was then.
    for (const feed of this.feeds.values())
      if (feed.session === session && feed.id === document.id) feed.dispose();
    const redraw = () => this.changed.fire(uri);
    this.feeds.set(uri.toString(), new Feed(session, document, redraw));
    redraw();
    const opened = await vscode.workspace.openTextDocument(uri);
    const text = await vscode.languages.setTextDocumentLanguage(
      opened,
      document.language === "log" ? "loopd-log" : document.language,
    );
    if (document.language === "markdown") {
      await vscode.commands.executeCommand("markdown.showPreview", uri);
      // A preview that is open already keeps what it has rendered.
      await vscode.commands.executeCommand("markdown.preview.refresh");
      return;
    }
    const line = document.nextOffset === null ? 0 : text.lineCount - 1;
    await vscode.window.showTextDocument(text, { selection: new vscode.Range(line, 0, line, 0) });
  }

  async showDiff(session: Session, { title, files }: Diff, args: Args): Promise<void> {
    const serial = ++this.serial;
    const sides = new Map<string, string>();
    if (typeof args.loop_id === "string") this.origins.set(sides, { session, loopId: args.loop_id });
    if (this.diffs.unshift(sides) > MOST_DIFFS) this.diffs.pop();
    const side = (path: string, name: string, text: string | null) => {
      const uri = vscode.Uri.from({
        scheme: SCHEME,
        path: `/${path}`,
        query: `${session.folder.index}/${serial}/${name}`,
      });
      sides.set(uri.toString(), text ?? `This file is binary, or too large to show (${name}).`);
      return uri;
    };
    const pairs = files.map(
      ({ path, before, after }) => [side(path, "before", before), side(path, "after", after)] as const,
    );
    const [only] = pairs;
    if (!only) void vscode.window.showInformationMessage("No file has changed.");
    else if (pairs.length === 1) await vscode.commands.executeCommand("vscode.diff", ...only, title);
    else
      await vscode.commands.executeCommand(
        "vscode.changes",
        title,
        pairs.map((pair) => [pair[1], ...pair]),
      );
  }
}

async function illustrated(session: Session, document: Document): Promise<Document> {
  const result = await session.request<Charts>("get_charts", { id: document.id });
  const images = (result.ok ? result.charts : []).map(
    ({ title, svg }) => `\n![${title}](data:image/svg+xml;base64,${Buffer.from(svg).toString("base64")})\n`,
  );
  return { ...document, text: document.text.replace(/(?=\n## )|$/, images.join("")) };
}

function allTabs(): vscode.Tab[] {
  return vscode.window.tabGroups.all.flatMap((group) => group.tabs);
}

/** Like `tail -f`, until the user scrolls up. */
function keepEndInView({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
  const firstChanged = contentChanges[0]?.range.start.line;
  if (document.uri.scheme !== SCHEME || firstChanged === undefined) return;
  const end = document.lineAt(document.lineCount - 1).range;
  for (const editor of vscode.window.visibleTextEditors) {
    const lastVisible = editor.visibleRanges.at(-1)?.end.line ?? 0;
    if (editor.document === document && lastVisible >= firstChanged - 1) editor.revealRange(end);
  }
}
