import * as vscode from "vscode";
import { nodeIcon } from "./icons";
import type { Node } from "./protocol";
import type { Session } from "./session";
import type { Sessions } from "./sessions";

const PAGE = 100;
const LEAD_IN = 5;

/** What a command gets from a row of a view. */
export class Row {
  constructor(
    readonly session: Session,
    readonly node: Node,
  ) {}
}

/** Stands for the children of `parent` that are not drawn, on one side of those that are. */
interface Gap {
  parent: string;
  side: "earlier" | "more";
  count: number;
}

type Element = Row | Gap | Session;

function keyOf(session: Session, id: string | null): string {
  return `${session.key}#${id ?? ""}`;
}

/** One card, from every server of the workspace. */
export class CardTree implements vscode.TreeDataProvider<Element> {
  readonly view: vscode.TreeView<Element>;
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  private children = new Map<string, Row[]>();
  private readonly unfolded = new Map<string, number>();

  constructor(
    private readonly card: string,
    private readonly sessions: Sessions,
  ) {
    this.view = vscode.window.createTreeView(`loopd.${card}`, { treeDataProvider: this });
  }

  refresh(hideCompleted: boolean): void {
    const before = [...this.children.values()].flat();
    this.children = new Map();
    let hidden = 0;
    for (const session of this.sessions.shown) {
      const drawn = new Set<string | null>([null]);
      for (const node of session.cards.get(this.card)?.nodes.values() ?? []) {
        if (!drawn.has(node.parent)) continue;
        if (hideCompleted && node.finished && !node.attention) {
          hidden++;
          continue;
        }
        drawn.add(node.id);
        const key = keyOf(session, node.parent);
        const siblings = this.children.get(key) ?? [];
        siblings.push(new Row(session, node));
        this.children.set(key, siblings);
      }
    }
    this.view.description = hidden ? `${hidden.toLocaleString()} completed hidden` : undefined;
    // A redraw closes an open tooltip, so another card's change must not cause one.
    const after = [...this.children.values()].flat();
    if (after.length !== before.length || after.some((row, index) => row.node !== before[index]?.node)) {
      this.changed.fire(undefined);
    }
  }

  unfold({ parent, side }: Gap): void {
    this.unfolded.set(parent + side, (this.unfolded.get(parent + side) ?? 0) * 2 + PAGE);
    this.changed.fire(undefined);
  }

  getChildren(element?: Element): Element[] {
    if (element instanceof Row) return this.page(keyOf(element.session, element.node.id));
    if (element) return "folder" in element ? this.page(keyOf(element, null)) : [];
    const filled = this.sessions.shown.filter((session) => this.children.has(keyOf(session, null)));
    return this.sessions.all.length > 1 ? filled : filled.flatMap((session) => this.getChildren(session));
  }

  getTreeItem(element: Element): vscode.TreeItem {
    const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    if ("folder" in element) {
      const iconPath = new vscode.ThemeIcon("root-folder");
      return { id: element.key, label: element.folder.name, iconPath, collapsibleState: Expanded };
    }
    if ("side" in element) {
      return {
        id: `${element.parent}#${element.side}`,
        label: `${element.count.toLocaleString()} ${element.side}`,
        iconPath: new vscode.ThemeIcon("ellipsis"),
        command: { command: `loopd.${this.card}.unfold`, title: "Show", arguments: [element] },
      };
    }
    const { session, node } = element;
    const children = this.children.get(keyOf(session, node.id)) ?? [];
    const urgent = children.some((child) => child.node.attention);
    const open = urgent || (node.parent === null && !node.finished);
    return {
      // The editor keeps a row's folding by its id, and what needs the user must not stay folded away.
      id: keyOf(session, node.id) + (urgent ? "!" : ""),
      // A narrow sidebar shows little but the label.
      label: node.lead
        ? `${node.lead.charAt(0).toUpperCase()}${node.lead.slice(1)}: ${node.label}`
        : node.label,
      description: node.description.slice(node.lead.length).replace(/^ · /, ""),
      tooltip: node.tooltip || [node.label, node.description].join("\n").trim(),
      iconPath: nodeIcon(session, node),
      contextValue: node.actions.join(" "),
      accessibilityInformation: {
        label: [node.label, node.state, node.description].filter(Boolean).join(", "),
      },
      collapsibleState: !children.length ? None : open ? Expanded : Collapsed,
      command: node.open ? { command: `loopd.${node.open}`, title: "Open", arguments: [element] } : undefined,
    };
  }

  /** Of a long list, the stretch where the work is, and whatever else is running or needs the user. */
  private page(parent: string): Element[] {
    const rows = this.children.get(parent) ?? [];
    if (rows.length <= PAGE) return rows;
    const front = rows.findIndex(({ node }) => node.state === "pending");
    const start = Math.max(0, (front < 0 ? 0 : front) - LEAD_IN);
    const from = Math.max(0, start - (this.unfolded.get(parent + "earlier") ?? 0));
    const to = start + PAGE + (this.unfolded.get(parent + "more") ?? 0);
    const abridge = (outside: Row[], side: Gap["side"]): Element[] => {
      const kept = outside.filter(({ node }) => node.attention || ["running", "info"].includes(node.state));
      const shown = kept.slice(0, PAGE);
      const count = outside.length - shown.length;
      return count ? [...shown, { parent, side, count }] : shown;
    };
    return [
      ...abridge(rows.slice(0, from), "earlier"),
      ...rows.slice(from, to),
      ...abridge(rows.slice(to), "more"),
    ];
  }
}
