import * as vscode from "vscode";
import { Feed } from "./feed";
import { notify, reporting } from "./notices";
import type { ChatResult, Tools } from "./protocol";
import type { Session } from "./session";
import type { Sessions } from "./sessions";

const VIEW_TYPE = "loopd.chat";
const BUTTONS = {
  cancel_chat_turn: "Interrupt",
  compact_chat: "Compact",
  clear_chat: "Clear",
  switch_chat_identity: "Agent…",
} satisfies Partial<Record<keyof Tools, string>>;

/** What media/chat.js posts. */
interface Request {
  ready?: true;
  send?: string;
  tool?: string;
}

interface Conversation {
  panel: vscode.WebviewPanel;
  feed?: Feed;
}

/** The owner chat of each folder, as a conversation with an input. */
export class Chats {
  private readonly open = new Map<Session, Conversation>();
  private readonly media: vscode.Uri;

  constructor(
    context: vscode.ExtensionContext,
    sessions: Sessions,
    private readonly run: (session: Session, tool: string) => Promise<void>,
  ) {
    this.media = vscode.Uri.joinPath(context.extensionUri, "media");
    const deserializeWebviewPanel = async (panel: vscode.WebviewPanel, folder: unknown) => {
      const session = sessions.get(String(folder));
      if (!session || this.open.has(session)) return void panel.dispose();
      const conversation = this.adopt(session, panel);
      await reporting(
        session
          .connect()
          .then(async () => this.fill(session, conversation, await session.call("open_chat", {}))),
      );
    };
    context.subscriptions.push(
      vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, { deserializeWebviewPanel }),
    );
  }

  show(session: Session, result: ChatResult): void {
    const options = { retainContextWhenHidden: true, enableFindWidget: true };
    const column = vscode.window.activeTextEditor ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active;
    const conversation =
      this.open.get(session) ??
      this.adopt(session, vscode.window.createWebviewPanel(VIEW_TYPE, "Loopd chat", column, options));
    this.fill(session, conversation, result);
    conversation.panel.reveal();
  }

  private adopt(session: Session, panel: vscode.WebviewPanel): Conversation {
    const conversation: Conversation = { panel };
    this.open.set(session, conversation);
    panel.onDidDispose(() => {
      conversation.feed?.dispose();
      this.open.delete(session);
    });
    panel.webview.onDidReceiveMessage(({ ready, send, tool }: Request) => {
      if (ready) draw(session, conversation);
      if (send) void reporting(say(session, panel, send));
      if (tool && tool in BUTTONS) void reporting(this.run(session, tool));
    });
    panel.webview.options = { enableScripts: true, enableForms: true, localResourceRoots: [this.media] };
    panel.webview.html = page(panel.webview, this.media);
    return conversation;
  }

  private fill(session: Session, conversation: Conversation, { document }: ChatResult): void {
    conversation.feed?.dispose();
    conversation.feed = new Feed(session, document, () => draw(session, conversation));
    draw(session, conversation);
  }
}

async function say(session: Session, panel: vscode.WebviewPanel, message: string): Promise<void> {
  try {
    await session.connect();
    const { warnings } = await session.call("send_chat_message", { message });
    for (const warning of warnings) void notify("warning", warning, []);
  } catch (error) {
    void panel.webview.postMessage({ unsent: message });
    throw error;
  }
}

function draw(session: Session, { panel, feed }: Conversation): void {
  const [start = "", ...parts] = (feed?.text ?? "").split(/^── (\w+) · (\d\d:\d\d) ──$/m);
  const entries = start.trim() ? [{ speaker: "", time: "", text: start.trim() }] : [];
  while (parts.length) {
    const [speaker = "", time = "", text = ""] = parts.splice(0, 3);
    entries.push({ speaker: speaker === "Prompt" ? "You" : speaker, time, text: text.trim() });
  }
  void panel.webview.postMessage({ entries, folder: session.key });
}

function page(webview: vscode.Webview, media: vscode.Uri): string {
  const source = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(media, name)).toString();
  const buttons = Object.entries(BUTTONS).map(
    ([tool, title]) => `<button type="button" data-tool="${tool}">${title}</button>`,
  );
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src ${webview.cspSource}; script-src ${webview.cspSource}">
    <link rel="stylesheet" href="${source("chat.css")}">
  </head>
  <body>
    <main role="log"></main>
    <form>
      <textarea rows="1" aria-label="Message" placeholder="Say what you want done"></textarea>
      ${buttons.join("")}
      <button type="submit">Send</button>
    </form>
    <script src="${source("chat.js")}"></script>
  </body>
</html>`;
}
