import * as vscode from "vscode";
import { nodeIcon } from "./icons";
import { insist, notify, whisper, withProgress } from "./notices";
import { gather, schemaOf } from "./prompts";
import type { Binding, Message, Node, Offer, OperationInfo } from "./protocol";
import { askWhileOpen } from "./questions";
import type { Args, Refusal, Session } from "./session";
import type { Sessions } from "./sessions";
import { inert } from "./text";
import { Row } from "./tree";

/** What to do with each kind of result. */
export type Presenters = Record<Binding["shows"], (session: Session, result: never, args: Args) => unknown>;

interface Outcome {
  ok: true;
  message?: string;
  warnings?: string[];
  offers?: Offer[];
}

const SUBJECTS = ["message_id", "subject", "loop_id", "goal_id", "command_id"];
const SET_UP = "loopd_init";
const EDIT = "Edit and try again";

/** Runs any operation from its row in the registry. */
export class Runner {
  private readonly underWay = new Set<string>();

  constructor(
    private readonly sessions: Sessions,
    private readonly presenters: Presenters,
  ) {}

  /** `from` is a row that was clicked or has the focus; from the palette it is nothing. */
  async command(tool: string, from: unknown): Promise<void> {
    const row = from instanceof Row ? from : undefined;
    if (row?.node.actions.includes(tool)) return this.run(row.session, tool, row.node.args);
    const refused = row?.session.operations.get(tool);
    // A view's title buttons get the focused row too, though they need none.
    if (refused?.binding?.target) {
      whisper(`“${refused.title}” doesn't apply to this row now.`);
      return;
    }
    // Where only one folder has a row that offers it, there is nothing to ask.
    const offering = this.sessions.shown.filter(
      (it) => it.operations.get(tool)?.binding?.target && nodesOffering(it, tool).length,
    );
    const session = offering.length === 1 ? offering[0] : await this.sessions.choose();
    if (!session) return;
    const operation = await this.operation(session, tool);
    const args = operation.binding?.target ? await pickTarget(session, operation) : {};
    if (args) await this.run(session, tool, args);
  }

  /** Asks for what `offered` lacks. */
  async run(
    session: Session,
    tool: string,
    offered: Args,
    prefills = offered.current as Args | undefined,
  ): Promise<void> {
    const operation = await this.operation(session, tool);
    const given = accepted(operation, offered);
    markSeen(session, offered);
    if (operation.binding?.needsAgent && !given.worker && !(await this.hasAgent(session))) return;
    const args = await gather(session, operation, given, prefills ?? {});
    if (!args || !(await confirmed(operation))) return;
    if (operation.binding?.savesFirst && !(await saved(session))) return;
    await this.send(session, operation, args, given);
  }

  /** An inbox message, as a notification with its offers. */
  async announce(session: Session, message: Message & { notice?: string }): Promise<void> {
    const folder = this.sessions.all.length > 1 ? `${session.folder.name}: ` : "";
    const text = folder + (message.notice ?? message.text);
    const offer = message.offers.some(({ tool }) => tool === "answer_question")
      ? await askWhileOpen(session, { ...message, text })
      : await notify(message.level, text, message.offers);
    if (offer) await this.run(session, offer.tool, { ...offer.args, message_id: message.id });
  }

  /** Without one, set-up comes before any question, and it ends with the offer to start. */
  private async hasAgent(session: Session): Promise<boolean> {
    const result = await session.request<{ ok: true }>("list_choices", { source: "agents" });
    if (!result.ok) await this.goOn(session, result.message, result.offers ?? []);
    return result.ok;
  }

  /** Shows a message, and runs the offer that the user takes. */
  async goOn(session: Session, message: string, offers: Offer[]): Promise<void> {
    const isSetUp = offers.some(({ tool }) => tool === SET_UP || tool === "setup_loop");
    const offer = await (isSetUp ? insist(message, offers) : notify("info", message, offers));
    if (offer) await this.run(session, offer.tool, offer.args ?? {});
  }

  private async operation(session: Session, tool: string): Promise<OperationInfo> {
    await withProgress("Starting Loopd", session.connect());
    const operation = session.operations.get(tool);
    if (!operation) throw new Error(`This loopd has no ${tool}. Update it, then run \`loopd server stop\`.`);
    return operation;
  }

  private async send(session: Session, operation: OperationInfo, args: Args, given: Args): Promise<void> {
    const { tool, binding, title } = operation;
    // The second half of a double click must not do it again.
    const key = JSON.stringify([session.key, tool, args]);
    if (this.underWay.has(key)) return;
    this.underWay.add(key);
    const result = await withProgress(title, session.request<Outcome>(tool, args));
    this.underWay.delete(key);
    if (!result.ok) return this.explain(session, operation, result, args, given);
    for (const warning of result.warnings ?? []) void notify("warning", warning, []);
    if (result.offers?.length) return this.goOn(session, result.message ?? "", result.offers);
    const shows = binding?.shows ?? "message";
    const [card] = [...session.cards].find(([, { actions }]) => actions[0] === tool) ?? [];
    if (card && shows === "message")
      await vscode.commands.executeCommand(`loopd.${card}.focus`, { preserveFocus: true });
    await this.presenters[shows](session, result as never, args);
  }

  private async explain(
    session: Session,
    operation: OperationInfo,
    refusal: Refusal,
    args: Args,
    given: Args,
  ): Promise<void> {
    const { tool } = operation;
    const wasTyped = Object.keys(args).some((name) => !(name in given));
    const edit = { title: EDIT, tool };
    const offer = await notify("error", refusal.message, [
      ...(refusal.offers ?? []),
      ...(wasTyped ? [edit] : []),
    ]);
    if (offer === edit) await this.run(session, tool, given, args);
    else if (offer?.tool === tool)
      await this.send(session, operation, { ...args, ...offer.args }, { ...given, ...offer.args });
    else if (offer) await this.run(session, offer.tool, offer.args ?? {});
  }
}

function markSeen(session: Session, args: Args): void {
  const named = Object.entries(args).filter(([name]) => SUBJECTS.includes(name));
  if (named.length && session.pill?.unseen) void session.request("mark_seen", Object.fromEntries(named));
}

/** From every card: a goal has findings and a branch too. */
function nodesOffering({ cards }: Session, tool: string): Node[] {
  return [...cards.values()].flatMap(({ nodes }) =>
    [...nodes.values()].filter((node) => node.actions.includes(tool)),
  );
}

/** Rows that would give the same arguments count once. */
async function pickTarget(session: Session, operation: OperationInfo): Promise<Args | undefined> {
  const { tool, title } = operation;
  const candidates = new Map<string, Node>();
  for (const node of nodesOffering(session, tool)) {
    const key = JSON.stringify(accepted(operation, node.args));
    if (!candidates.has(key)) candidates.set(key, node);
  }
  const items = [...candidates.values()].map((node) => ({
    label: inert(node.label),
    description: inert(node.description),
    iconPath: nodeIcon(session, node),
    args: node.args,
  }));
  if (!items.length) void notify("info", `“${title}” doesn't apply to anything now.`, []);
  if (items.length < 2) return items[0]?.args;
  const options = { title, matchOnDescription: true, ignoreFocusOut: true };
  return (await vscode.window.showQuickPick(items, options))?.args;
}

function accepted(operation: OperationInfo, args: Args): Args {
  const { properties } = schemaOf(operation);
  return Object.fromEntries(Object.entries(args).filter(([name]) => name in properties));
}

async function confirmed({ binding, title }: OperationInfo): Promise<boolean> {
  return (
    !binding?.confirm ||
    (await vscode.window.showWarningMessage(binding.confirm, { modal: true }, title)) === title
  );
}

async function saved({ folder }: Session): Promise<boolean> {
  const unsaved = vscode.workspace.textDocuments.filter(
    (document) =>
      document.isDirty && vscode.workspace.getWorkspaceFolder(document.uri)?.index === folder.index,
  );
  if (!unsaved.length) return true;
  const names = unsaved.map((document) => vscode.workspace.asRelativePath(document.uri, false));
  const detail = `Agents and commands see only what is on disk.\n\n${names.slice(0, 10).join("\n")}`;
  const choice = await vscode.window.showWarningMessage(
    "Save your changes first?",
    { modal: true, detail },
    "Save",
    "Don't save",
  );
  if (choice !== "Save") return choice !== undefined;
  return (await Promise.all(unsaved.map((document) => document.save()))).every(Boolean);
}
