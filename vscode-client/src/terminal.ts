import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import type { Attached } from "./protocol";
import { Screen } from "./screen";
import type { Session } from "./session";

const DETACH_KEY = "\x1d";
const LARGE_WRITE = 256;
const LARGE_WRITE_MS = 10;
const FLOOD_PAUSE_MS = 300;

/** A view of a command. Closing it leaves the command running. */
export class CommandTerminal implements vscode.Pseudoterminal {
  private readonly written = new vscode.EventEmitter<string>();
  readonly onDidWrite = this.written.event;
  private readonly closed = new vscode.EventEmitter<void>();
  readonly onDidClose = this.closed.event;
  private readonly draw = async (text: string) => {
    this.written.fire(text);
    if (text.length < LARGE_WRITE) return;
    // Extensions get no flow control, but a round trip to the window ends only after it has taken this text.
    await pause(LARGE_WRITE_MS);
    await vscode.commands.executeCommand("noop");
  };
  private screen = new Screen(this.draw);
  private target: { command_id: string };
  private listeners: vscode.Disposable[] = [];
  private size?: vscode.TerminalDimensions;
  private floodPause?: NodeJS.Timeout;
  private ended = false;

  constructor(
    private readonly session: Session,
    commandId: string,
    private readonly owner: { onDetach(): void; onRestart(id: string): void; onCut(notice: string): void },
  ) {
    this.target = { command_id: commandId };
  }

  open(size: vscode.TerminalDimensions | undefined): void {
    const { session } = this;
    const mine = (push: { command_id: string }) => push.command_id === this.target.command_id && !this.ended;
    this.size = size;
    this.listeners = [
      session.on("loopd/command/output", (push) => {
        if (mine(push) && !this.screen.add(push.offset, Buffer.from(push.data, "base64"))) this.sitOutFlood();
      }),
      session.on("loopd/command/ended", (push) => {
        if (mine(push)) this.end(push.command.outcome);
      }),
      session.on("loopd/command/inputRefused", (push) => {
        if (mine(push)) this.screen.say(push.message);
      }),
      session.on("loopd/command/restarted", (push) => {
        if (push.command_id === this.target.command_id) this.follow(push.command.id);
      }),
      session.onConnect(() => this.attach(this.screen.offset)),
    ];
    void this.attach();
  }

  close(): void {
    if (!this.ended) void this.session.request("loopd_command_detach", this.target);
    this.ended = true;
    for (const listener of this.listeners) listener.dispose();
    clearTimeout(this.floodPause);
    this.screen.dispose();
  }

  handleInput(keys: string): void {
    if (keys === DETACH_KEY) {
      this.owner.onDetach();
      this.closed.fire();
    } else if (!this.ended) {
      this.session.notify("loopd/command/input", {
        ...this.target,
        data: Buffer.from(keys).toString("base64"),
      });
    }
  }

  setDimensions(size: vscode.TerminalDimensions): void {
    this.size = size;
    if (this.ended) return;
    void this.session.request("loopd_command_resize", {
      ...this.target,
      cols: size.columns,
      rows: size.rows,
    });
  }

  private follow(id: string): void {
    this.screen.dispose();
    this.screen = new Screen(this.draw);
    this.screen.say("restarted");
    this.target = { command_id: id };
    this.ended = false;
    this.owner.onRestart(id);
    void this.attach();
  }

  private async attach(offset?: number): Promise<void> {
    if (this.ended) return;
    const isFirst = this.screen.offset === undefined;
    if (this.size) this.setDimensions(this.size);
    this.screen.hold();
    const result = await this.session.request<Attached>("loopd_command_attach", { ...this.target, offset });
    if (result.ok) {
      if (result.notice && isFirst) {
        this.screen.sayFirst(result.notice);
        this.owner.onCut(result.notice);
      }
      this.screen.release(result.replayEnd > result.offset ? result.replayEnd : 0, !result.command.pty);
    } else {
      this.screen.release(0, false);
      if (result.errorCode !== "not_connected") this.end(result.message);
    }
  }

  /** Stops the stream for a moment and rejoins it at its tail, so that a flood can't pile up on this side. */
  private sitOutFlood(): void {
    if (this.floodPause) return;
    void this.session.request("loopd_command_detach", this.target);
    this.floodPause = setTimeout(() => {
      this.floodPause = undefined;
      void this.attach();
    }, FLOOD_PAUSE_MS);
  }

  private end(words: string): void {
    this.ended = true;
    this.screen.say(words);
  }
}
