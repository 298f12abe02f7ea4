import * as vscode from "vscode";
import { stateIcon } from "./icons";
import { gather, schemaOf } from "./prompts";
import type { Binding, Message, Offer, OperationInfo, Tools } from "./protocol";
import { NotInstalled } from "./program";
import type { Args, Refusal, Session } from "./session";
import type { Sessions } from "./sessions";
import { inert, reason } from "./text";
import { Row } from "./tree";

/** What to do with each kind of result. */
export type Presenters = Record<Binding["shows"], (session: Session, result: never) => unknown>;

/** These run or change what is on disk, so unsaved edits matter. */
const SAVE_FIRST: string[] = ["loopd_create_goal", "loopd_command_new"] satisfies (keyof Tools)[];
const SLOW_MS = 1000;
const EDIT = "Edit and try again";

/** Runs any operation from its row in the registry. */
export class Runner {
  constructor(
    private readonly sessions: Sessions,
    private readonly presenters: Presenters,
  ) {}

  /** `from` is a row that was clicked or has the focus; from the palette it is nothing. */
  async command(tool: string, from: unknown): Promise<void> {
    const row = from instanceof Row ? from : undefined;
    if (row?.node.actions.includes(tool)) return this.run(row.session, tool, row.node.args);
    if (row && !row.session.cards.get(row.card)?.actions.includes(tool)) {
      const title = row.session.operations.get(tool)?.title ?? tool;
      whisper(`“${title}” doesn't apply to this row now.`);
      return;
    }
    const session = await this.sessions.choose();
    if (!session) return;
    const operation = await this.operation(session, tool);
    const args = operation.binding?.target
      ? await pickTarget(session, operation, operation.binding.target)
      : {};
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
    const { properties } = schemaOf(operation);
    const given = Object.fromEntries(Object.entries(offered).filter(([name]) => name in properties));
    const args = await gather(session, operation, given, prefills ?? {});
    if (!args || !(await confirmed(operation)) || (SAVE_FIRST.includes(tool) && !(await saved(session))))
      return;
    await this.send(session, operation, args, given);
  }

  /** An inbox message, as a notification with its offers. */
  async announce(session: Session, { level, text, offers }: Message): Promise<void> {
    const folder = this.sessions.all.length > 1 ? `${session.folder.name}: ` : "";
    const offer = await notify(level, folder + text, offers);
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
    const result = await withProgress(title, session.request<{ ok: true; warnings?: string[] }>(tool, args));
    if (!result.ok) return this.explain(session, operation, result, args, given);
    for (const warning of result.warnings ?? []) void notify("warning", warning, []);
    const shows = binding?.shows ?? "message";
    const [card] = [...session.cards].find(([, { actions }]) => actions[0] === tool) ?? [];
    if (card && shows === "message")
      await vscode.commands.executeCommand(`loopd.${card}.focus`, { preserveFocus: true });
    await this.presenters[shows](session, result as never);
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

export function whisper(text: string): void {
  vscode.window.setStatusBarMessage(inert(text), 6000);
}

/** Shows whatever goes wrong as one line. */
export async function reporting(work: Promise<unknown>): Promise<void> {
  try {
    await work;
  } catch (error) {
    const cures = error instanceof NotInstalled ? ["Set its path"] : [];
    if (await vscode.window.showErrorMessage(inert(reason(error)), ...cures)) {
      await vscode.commands.executeCommand("workbench.action.openSettings", "loopd.path");
    }
  }
}

async function notify(level: Message["level"], text: string, offers: Offer[]): Promise<Offer | undefined> {
  const {
    showInformationMessage: info,
    showWarningMessage: warning,
    showErrorMessage: error,
  } = vscode.window;
  return { info, warning, error }[level](inert(text), ...offers);
}

async function withProgress<T>(title: string, work: Promise<T>): Promise<T> {
  const options = { location: vscode.ProgressLocation.Notification, title: `${inert(title)}…` };
  const timer = setTimeout(
    () => void vscode.window.withProgress(options, () => work.catch(() => undefined)),
    SLOW_MS,
  );
  return work.finally(() => clearTimeout(timer));
}

async function pickTarget(
  session: Session,
  { tool, title }: OperationInfo,
  card: string,
): Promise<Args | undefined> {
  const nodes = [...(session.cards.get(card)?.nodes.values() ?? [])].filter((node) =>
    node.actions.includes(tool),
  );
  if (!nodes.length)
    void vscode.window.showInformationMessage(inert(`“${title}” doesn't apply to anything now.`));
  if (nodes.length < 2) return nodes[0]?.args;
  const items = nodes.map(({ label, description, state, args }) => ({
    label: inert(label),
    description: inert(description),
    iconPath: stateIcon(state),
    args,
  }));
  return (await vscode.window.showQuickPick(items, { title, matchOnDescription: true }))?.args;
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
