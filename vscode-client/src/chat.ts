import * as vscode from "vscode";
import { Feed } from "./feed";
import { reporting } from "./notices";
import type { ChatInfo, ChatResult, Message, Tools } from "./protocol";
import type { Session } from "./session";
import type { Sessions } from "./sessions";

const VIEW_TYPE = "loopd.chat";
const BUTTONS = {
  switch_chat_identity: "Agent",
  compact_chat: "Compact",
  clear_chat: "Clear",
  cancel_chat_turn: "Interrupt",
} satisfies Partial<Record<keyof Tools, string>>;

/** What media/chat.mjs posts. */
interface Request {
  ready?: true;
  send?: string;
  tool?: string;
  answer?: { question_id: string; answer: string };
}

interface Conversation {
  panel: vscode.WebviewPanel;
  feed?: Feed;
  state?: ChatInfo;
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
    this.media = vscode.Uri.joinPath(context.extensionUri, "dist");
    const deserializeWebviewPanel = async (panel: vscode.WebviewPanel, kept: unknown) => {
      const session = sessions.get(String((kept as { folder?: string } | undefined)?.folder ?? kept));
      if (!session || this.open.has(session)) return void panel.dispose();
      const conversation = this.adopt(session, panel);
      await reporting(this.load(session, conversation));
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

  /** The chat's own questions and news are in the conversation; a notification would only cover its input. */
  isShowing(session: Session, { subject, owner, level }: Message): boolean {
    const { state, panel } = this.open.get(session) ?? {};
    return !!panel?.visible && (subject === state?.id || (owner === state?.owner && level === "info"));
  }

  private adopt(session: Session, panel: vscode.WebviewPanel): Conversation {
    const conversation: Conversation = { panel };
    this.open.set(session, conversation);
    const follow = () => void session.request("follow_chat", {});
    const listeners = [
      session.onConnect(follow),
      session.on("loopd/chat/changed", (state) => {
        conversation.state = state;
        // It was cleared, perhaps from another window.
        if (conversation.feed && conversation.feed.id !== state.documentId)
          void reporting(this.load(session, conversation));
        else draw(session, conversation);
      }),
    ];
    follow();
    panel.onDidDispose(() => {
      for (const listener of listeners) listener.dispose();
      conversation.feed?.dispose();
      this.open.delete(session);
    });
    panel.webview.onDidReceiveMessage(({ ready, send, tool, answer }: Request) => {
      if (ready) draw(session, conversation);
      if (send) void reporting(say(session, panel, send));
      if (answer) void session.request("answer_question", answer);
      if (tool && tool in BUTTONS) void reporting(this.run(session, tool));
    });
    panel.webview.options = { enableScripts: true, enableForms: true, localResourceRoots: [this.media] };
    panel.webview.html = page(panel.webview, this.media);
    return conversation;
  }

  private async load(session: Session, conversation: Conversation): Promise<void> {
    await session.connect();
    this.fill(session, conversation, await session.call("open_chat", {}));
  }

  private fill(session: Session, conversation: Conversation, { chat, document }: ChatResult): void {
    if (this.open.get(session) !== conversation) return;
    conversation.state = chat;
    conversation.feed?.dispose();
    conversation.feed = new Feed(session, document, () => draw(session, conversation));
    draw(session, conversation);
  }
}

async function say(session: Session, panel: vscode.WebviewPanel, message: string): Promise<void> {
  try {
    await session.connect();
    await session.call("send_chat_message", { message });
  } catch (error) {
    void panel.webview.postMessage({ unsent: message });
    throw error;
  }
}

function draw(session: Session, { panel, feed, state }: Conversation): void {
  void panel.webview.postMessage({ entries: feed?.entries ?? [], state, folder: session.key });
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
    <aside><span role="status"></span><div id="questions"></div></aside>
    <form>
      <textarea rows="1" aria-label="Message" placeholder="Say what you want done"></textarea>
      ${buttons.join("")}
      <button type="submit" class="primary">Send</button>
    </form>
    <script src="${source("chat.js")}"></script>
  </body>
</html>`;
}
