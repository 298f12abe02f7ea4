import { existsSync, unwatchFile, watchFile } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import { type Link, openLink } from "./link";
import { findProgram, NotInstalled, serverStatus, type ServerStatus } from "./program";
import type * as wire from "./protocol";
import { PUSHES } from "./protocol";
import { inert, reason } from "./text";

export type Args = Record<string, unknown>;

export interface Refusal {
  ok: false;
  errorCode: string;
  message: string;
  offers?: wire.Offer[];
}

export interface Card {
  actions: string[];
  nodes: Map<string, wire.Node>;
}

const MOST_RECONNECTS = 5;
const WATCH_MS = 1000;
const STEADY_MS = 60_000;

/** A workspace folder's connection to its server, and a copy of that server's cards. */
export class Session implements vscode.Disposable {
  state: "idle" | "missing" | "connecting" | "connected" | "stopped" = "idle";
  status?: ServerStatus;
  cards = new Map<string, Card>();
  pill?: wire.Pill;
  operations = new Map<string, wire.OperationInfo>();

  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private readonly connected = new vscode.EventEmitter<void>();
  readonly onConnect = this.connected.event;
  private readonly pushed = new vscode.EventEmitter<{ method: string; params: unknown }>();

  private link?: Link;
  private connecting?: Promise<void>;
  private locating?: Promise<ServerStatus>;
  private socketWatcher?: vscode.Disposable;
  private toldToStop = false;
  private disposed = false;
  private reconnects = 0;
  private searches = 0;

  constructor(
    readonly folder: vscode.WorkspaceFolder,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.on("loopd/server/stopping", () => (this.toldToStop = true));
    this.on("loopd/view/changed", (change) => {
      for (const [name, delta] of Object.entries(change.cards)) applyChange(this.cards.get(name), delta);
      this.pill = change.pill;
      this.changed.fire();
    });
  }

  get key(): string {
    return this.folder.uri.toString();
  }

  /** The listener outlives reconnections. */
  on<M extends keyof wire.ToClient>(
    method: M,
    listener: (params: wire.ToClient[M]) => unknown,
  ): vscode.Disposable {
    return this.pushed.event((push) => push.method === method && listener(push.params as wire.ToClient[M]));
  }

  /** Joins a running server. It starts one only for unfinished work or, when `looking`, to show earlier work. */
  async probe(looking = false): Promise<void> {
    if (this.link || this.connecting || this.disposed) return;
    try {
      const status = await this.locate(await this.program());
      const start = !this.toldToStop && (status.hasWork || (looking && existsSync(status.log)));
      if (status.running || start) await this.connect(start);
    } catch (error) {
      this.log.warn(reason(error));
    }
  }

  /** For what the user asked for: it starts a server if need be. */
  async connect(start = true): Promise<void> {
    if (this.link) return this.connecting;
    this.connecting ??= this.open(start).finally(() => (this.connecting = undefined));
    return this.connecting;
  }

  async request<R>(tool: string, args: Args): Promise<R | Refusal> {
    if (!this.link) return { ok: false, errorCode: "not_connected", message: "The server is not running." };
    try {
      return await this.link.client.sendRequest<R | Refusal>("loopd/call", { tool, arguments: args });
    } catch (error) {
      return {
        ok: false,
        errorCode: "not_connected",
        message: `The server gave no answer: ${reason(error)}`,
      };
    }
  }

  /** Throws a refusal's message. */
  async call<T extends keyof wire.Tools>(
    tool: T,
    args: wire.Tools[T]["params"],
  ): Promise<wire.Tools[T]["result"]> {
    const result = await this.request<wire.Tools[T]["result"]>(tool, args);
    if (!result.ok) throw new Error(result.message);
    return result;
  }

  notify(method: string, params: unknown): void {
    this.link?.client
      .sendNotification(method, params)
      .catch((error: unknown) => this.log.warn(reason(error)));
  }

  dispose(): void {
    this.disposed = true;
    this.socketWatcher?.dispose();
    this.link?.close();
  }

  private enter(state: Session["state"]): void {
    this.state = state;
    this.changed.fire();
  }

  private async program(): Promise<string> {
    // The setting may change during a search, and the older search may end last.
    const search = ++this.searches;
    try {
      const program = await findProgram();
      if (search === this.searches && this.state === "missing") this.enter("idle");
      return program;
    } catch (error) {
      if (search === this.searches && error instanceof NotInstalled) this.enter("missing");
      throw error;
    }
  }

  private async locate(program: string): Promise<ServerStatus> {
    this.locating ??= serverStatus(program, this.folder.uri.fsPath).finally(
      () => (this.locating = undefined),
    );
    const status = (this.status = await this.locating);
    if (this.socketWatcher || this.disposed) return status;
    // A server that the command line or an agent starts shows up without being asked for.
    // The editor's own watchers miss a file whose folder is made in the same instant.
    const onSocket = () => existsSync(status.socket) && void this.probe();
    watchFile(status.socket, { interval: WATCH_MS, persistent: false }, onSocket);
    this.socketWatcher = { dispose: () => unwatchFile(status.socket, onSocket) };
    if (!status.running) onSocket();
    return status;
  }

  private async open(start: boolean): Promise<void> {
    const program = await this.program();
    const before = this.state;
    this.enter("connecting");
    let link: Link | undefined;
    try {
      const status = this.status ?? (await this.locate(program));
      link = this.link = await openLink(program, this.folder, start, this.log, dirname(status.log));
      for (const method of PUSHES) {
        link.client.onNotification(method, (params: unknown) => this.pushed.fire({ method, params }));
      }
      const { operations } = await this.call("list_operations", {});
      this.operations = new Map(operations.map((operation) => [operation.tool, operation]));
      const views = await this.call("subscribe_views", {});
      for (const [name, { actions, nodes }] of Object.entries(views.cards)) {
        this.cards.set(name, { actions, nodes: new Map(nodes.map((node) => [node.id, node])) });
      }
      this.pill = views.pill;
    } catch (error) {
      link?.close();
      this.link = undefined;
      this.enter(before);
      throw error;
    }
    this.toldToStop = false;
    this.enter("connected");
    this.connected.fire();
    const since = Date.now();
    void link.closed.then(() => this.reconnect(Date.now() - since > STEADY_MS));
    if (this.disposed) link.close();
  }

  private async reconnect(wasSteady: boolean): Promise<void> {
    this.link = this.pill = undefined;
    if (wasSteady) this.reconnects = 0;
    // The cards stay up meanwhile, so a quick restart goes unseen.
    while (this.mayReconnect() && this.reconnects < MOST_RECONNECTS) {
      await pause(200 * 2 ** this.reconnects++);
      await this.probe();
      await this.connecting?.catch(() => undefined);
      if (this.isLinked()) return;
    }
    if (this.mayReconnect()) {
      void vscode.window.showWarningMessage(
        inert(`Loopd lost its server. Its log is ${this.status?.log ?? "gone"}.`),
      );
    }
    this.reconnects = 0;
    this.cards.clear();
    this.enter("stopped");
    // A server that came up during the last try has made its socket already, so no watcher will tell of it.
    if (this.mayReconnect() && (await this.isServed())) await this.probe();
  }

  private async isServed(): Promise<boolean> {
    const status = await this.program()
      .then((program) => this.locate(program))
      .catch(() => undefined);
    return status?.running ?? false;
  }

  private mayReconnect(): boolean {
    return !this.toldToStop && !this.disposed;
  }

  private isLinked(): boolean {
    return this.link !== undefined;
  }
}

function applyChange(card: Card | undefined, { upsert, remove, order }: wire.CardChange): void {
  if (!card) return;
  const { nodes } = card;
  for (const id of remove) nodes.delete(id);
  for (const node of upsert) nodes.set(node.id, node);
  for (const id of order ?? []) {
    const node = nodes.get(id);
    if (node && nodes.delete(id)) nodes.set(id, node);
  }
}
