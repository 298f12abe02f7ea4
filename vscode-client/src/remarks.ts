import * as vscode from "vscode";
import type { Documents } from "./documents";
import { notify, reporting, whisper } from "./notices";
import type { TaskResult } from "./protocol";

/** A comment on a line of a loop's diff becomes the loop's next task. */
export function takeRemarks(context: vscode.ExtensionContext, documents: Documents): void {
  const controller = vscode.comments.createCommentController("loopd", "Loopd");
  const sending = new Set<vscode.CommentThread>();
  controller.options = { prompt: "Remark on this line", placeHolder: "What should be different here?" };
  controller.commentingRangeProvider = {
    provideCommentingRanges: ({ uri, lineCount }) =>
      documents.originOf(uri) ? [new vscode.Range(0, 0, lineCount - 1, 0)] : [],
  };

  async function send({ thread, text }: vscode.CommentReply): Promise<void> {
    const origin = documents.originOf(thread.uri);
    if (!origin) throw new Error("This diff is out of date. Open it again from the Loopd view.");
    const line = thread.range?.start.line ?? 0;
    const quote = (await vscode.workspace.openTextDocument(thread.uri)).lineAt(line).text.slice(0, 1000);
    const args = { loop_id: origin.loopId, path: thread.uri.path.slice(1), line: line + 1, text, quote };
    await origin.session.connect();
    const result = await origin.session.request<TaskResult>("add_remark", args);
    // The editor empties its box either way, so the words of a refused remark stay in the thread too.
    const label = result.ok ? `task ${result.task.id}` : "not sent";
    const comment = { body: text, label, author: { name: "You" }, mode: vscode.CommentMode.Preview };
    thread.comments = [...thread.comments, comment];
    thread.label = "Remarks for the loop";
    if (result.ok) whisper(result.message);
    else void notify("error", result.message, []);
  }

  context.subscriptions.push(
    controller,
    vscode.commands.registerCommand("loopd.sendRemark", async (reply?: vscode.CommentReply) => {
      if (!reply?.text.trim() || sending.has(reply.thread)) return;
      sending.add(reply.thread);
      await reporting(send(reply).finally(() => sending.delete(reply.thread)));
    }),
  );
}
