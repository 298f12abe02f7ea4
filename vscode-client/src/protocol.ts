// Written by generate.py from the server's registry. Don't edit it: run `make generate`.

export type AboutCommand = { ok: true; command: CommandInfo; capabilities: Capabilities };
export type AgentOffer = { name: string; description: string; mode: string | null; usable: boolean };
export type AnswerParams = { question_id?: string | null; answer: string };
export type Appended = { id: string; text: string; nextOffset: number };
export type Artifact = { path: string; bytes: number };
export type Assignment = { id: string; name: string; owner: string; status: "active" | "paused" | "blocked" | "budget_limited" | "usage_limited" | "complete"; phase: "idle" | "running" | "checking" | "waiting_retry" | "waiting_command" | "waiting_key"; turn: number; agent: string | null; model: string | null; interactive: boolean; lastProgress: ProgressInfo | null; blocker: BlockerInfo | null; pendingIdentity: IdentityInfo | null; modelSwitch: SwitchInfo; agentSwitch: SwitchInfo; modelFallback: FallbackInfo; lastProviderLimit: ProviderLimitInfo | null };
export type AttachParams = { command_id: string; offset?: number | null };
export type Attached = { ok: true; command: CommandInfo; capabilities: Capabilities; offset: number; replayEnd: number };
export type AwaitParams = { goal_id?: string | null; command_id: string; until?: string | null; ignore_case?: boolean };
export type Binding = { command: string; icon: string; target: string | null; asks: string[]; confirm: string | null; inline: boolean; shows: "message" | "document" | "diff" | "terminal" | "folder" | "location" | "chat" };
export type BlockerInfo = { reason: string; needed: string; cause: "worker" | "forced" | "fault" | "failures" | "rejections" | "findings" | "turns" | "no_progress" | "unmeasured" | "switch"; forced: boolean };
export type BudgetParams = { goal_id?: string | null; costBudget?: number | null; tokenBudget?: number | null; maxTurns?: number | null; lift?: ("costBudget" | "tokenBudget")[] };
export type Capabilities = { spawn: boolean; write: boolean; interruptSignal: boolean; terminate: boolean; resize: boolean; terminalEmulation: boolean };
export type CardChange = { upsert: Node[]; remove: string[]; order: string[] | null };
export type CardContent = { title: string; empty: string; actions: string[]; nodes: Node[] };
export type CatalogInfo = { capability: "supported" | "unsupported" | "unavailable"; source: string | null; switching: boolean; reason: string | null };
export type Check = { name: string; passed: boolean; required: boolean; detail: string };
export type Choices = { ok: true; options: Option[]; closed: boolean; prompt: string | null };
export type ChoicesParams = { source: string; args?: Record<string, unknown> };
export type CommandInfo = { id: string; title: string; command: string; args: string[]; shell: boolean; cwd: string; owner: string; goalId: string | null; status: "running" | "exited" | "terminated" | "missing"; exitCode: number | null; signal: string | null; endReason: "exit" | "terminate" | "timeout" | "until" | "missing" | null; outcome: string; pid: number | null; pty: boolean; cols: number; rows: number; envKeys: string[]; timeoutSeconds: number | null; notifyOnExit: boolean; startedAt: number; endedAt: number | null; watchFilter: string | null; watchUntil: string | null; watchIgnoreCase: boolean | null; watchUntilAction: "stop" | "keep" | null; watchState: WatchCounters | null };
export type CommandList = { ok: true; commands: CommandInfo[]; capabilities: Capabilities };
export type CommandOutput = { ok: true; command: CommandInfo; capabilities: Capabilities; output: string; offset: number; nextOffset: number; totalBytes: number; droppedBytes: number };
export type CommandParams = { command_id: string };
export type CommandResult = { ok: true; command: CommandInfo; capabilities: Capabilities; command_id: string; message: string; warnings: string[] };
export type CompletionInfo = { summary: string; evidence: string; forced: boolean; tree: string | null };
export type CreateParams = { name?: string | null; objective: string; checks?: string[] | null; checkCwd?: string | null; workspaceWrite?: boolean; agent?: string | null; model?: string | null; worker?: string | null; fallbackModels?: string[]; costBudget?: number | null; tokenBudget?: number | null; maxTurns?: number | null; maxNoProgress?: number | null; maxFailures?: number; maxEvaluatorRejections?: number; timeoutMs?: number; compactEvery?: number | null; progressFile?: string | null; interactive?: boolean; workdir?: string | null; isolate?: boolean; protect?: string[]; allow?: string[] };
export type Created = { ok: true; message: string; goal: GoalInfo; goalID: string; workerSessionID: string; artifactDir: string; agent: string | null; model: string | null; costBudget: number | null; tokenBudget: number | null; checks: string[]; workspaceWrite: boolean; defaultsApplied: DefaultsApplied; guarded: string[]; warnings: string[] };
export type DefaultsApplied = { agent: boolean; model: boolean; checks: boolean };
export type Diagnosis = { ok: true; checks: Check[] };
export type Document = { id: string; title: string; language: "markdown" | "log" | "diff"; text: string; nextOffset: number | null };
export type DocumentResult = { ok: true; document: Document };
export type Done = { ok: true; message: string };
export type Ended = { command_id: string; command: CommandInfo };
export type FallbackInfo = { attempted: string[]; status: "none" | "ready" | "applied" | "exhausted" };
export type FileLocation = { ok: true; path: string; line: number };
export type Finding = { id: string; kind: "oracle_changed" | "test_weakened" | "suppression_added" | "protected_path"; path: string; line?: number | null; message: string; status?: "open" | "review" | "accepted" };
export type FollowParams = { id: string; offset?: number };
export type ForceBlockParams = { goal_id?: string | null; reason: string; needed?: string };
export type ForceCompleteParams = { goal_id?: string | null; summary?: string; evidence?: string };
export type GetParams = { command_id: string; offset_bytes?: number | null; limit_bytes?: number; pattern?: string | null; ignore_case?: boolean };
export type GoalConfig = { maxTurns: number; maxNoProgress: number; maxFailures: number; maxEvaluatorRejections: number; timeoutMs: number; compactEvery: number | null; agent: string | null; model: string | null; worker: string | null; checks: string[]; checkCwd: string; workspaceWrite: boolean; workdir: string; isolate: boolean; artifactDir: string; progressFile: string; costBudget: number | null; tokenBudget: number | null; fallbackModels: string[]; interactive: boolean; protect: string[]; allow: string[]; limits: GoalLimits };
export type GoalDetail = { id: string; name: string; owner: string; status: "active" | "paused" | "blocked" | "budget_limited" | "usage_limited" | "complete"; phase: "idle" | "running" | "checking" | "waiting_retry" | "waiting_command" | "waiting_key"; turn: number; agent: string | null; model: string | null; interactive: boolean; lastProgress: ProgressInfo | null; blocker: BlockerInfo | null; pendingIdentity: IdentityInfo | null; modelSwitch: SwitchInfo; agentSwitch: SwitchInfo; modelFallback: FallbackInfo; lastProviderLimit: ProviderLimitInfo | null; objective: string; createdAt: number; workerSessionID: string; config: GoalConfig; runtime: GoalRuntime; completionEvidence: CompletionInfo | null; lastVerdict: string | null; findings: Finding[]; progressHistory: ProgressInfo[]; pendingInbox: string[]; transcriptTail: TranscriptMessage[] | null; activeToolCallIDs: string[]; artifactSummary: Artifact[] };
export type GoalInfo = { id: string; name: string; owner: string; status: "active" | "paused" | "blocked" | "budget_limited" | "usage_limited" | "complete"; phase: "idle" | "running" | "checking" | "waiting_retry" | "waiting_command" | "waiting_key"; turn: number; agent: string | null; model: string | null; interactive: boolean; lastProgress: ProgressInfo | null; blocker: BlockerInfo | null; pendingIdentity: IdentityInfo | null; modelSwitch: SwitchInfo; agentSwitch: SwitchInfo; modelFallback: FallbackInfo; lastProviderLimit: ProviderLimitInfo | null; objective: string; createdAt: number; workerSessionID: string; config: GoalConfig; runtime: GoalRuntime; completionEvidence: CompletionInfo | null; lastVerdict: string | null; findings: Finding[]; progressHistory: ProgressInfo[]; pendingInbox: string[] };
export type GoalLimits = { maxTurns: number; maxNoProgress: number; maxFailures: number; maxEvaluatorRejections: number; timeoutMs: number; compactEvery: number | null };
export type GoalList = { ok: true; goals: GoalSummary[] };
export type GoalParams = { goal_id?: string | null };
export type GoalResult = { ok: true; message: string; goal: GoalInfo };
export type GoalRuntime = { phase: "idle" | "running" | "checking" | "waiting_retry" | "waiting_command" | "waiting_key"; runCount: number; budgetTurnCount: number; runGeneration: number; activeRunID: string | null; agentSessionID: string | null; evaluatorRejectionCount: number; freeRetryPending: boolean; consecutiveFailures: number; noProgressCount: number; forceFinishRequested: boolean; stuck: boolean; lastError: string | null; lastActivityAt: number | null; workerAbortedAt: number | null; retryAt: number | null; awaitedCommands: string[]; missingKeys: string[]; tokensUsed: number; costUsed: number | null; usageEstimated: boolean; timeUsedSeconds: number };
export type GoalSummary = { id: string; name: string; owner: string; status: "active" | "paused" | "blocked" | "budget_limited" | "usage_limited" | "complete"; phase: "idle" | "running" | "checking" | "waiting_retry" | "waiting_command" | "waiting_key"; turn: number; agent: string | null; model: string | null; interactive: boolean; lastProgress: ProgressInfo | null; blocker: BlockerInfo | null };
export type GoalTranscript = { ok: true; messages: TranscriptMessage[] };
export type IdentityInfo = { agent: string | null; model: string | null };
export type Input = { command_id: string; data: string };
export type InputParams = { goal_id?: string | null; message: string };
export type InputRefused = { command_id: string; message: string };
export type InputResult = { ok: true; message: string; goal: GoalInfo; queued: boolean };
export type InspectParams = { goal_id?: string | null; includeTranscript?: boolean };
export type Inspected = { ok: true; goal: GoalDetail };
export type Inventory = { ok: true; models: ModelInfo[]; catalog: CatalogInfo; agents: AgentOffer[]; agentCatalog: CatalogInfo; quota: Quota; assignedGoals: Assignment[] };
export type ListParams = { includeComplete?: boolean };
export type ManualParams = { goal_id?: string | null; interactive?: boolean | null };
export type Message = { id: string; at: number; owner: string; subject: string; kind: string; level: "info" | "warning" | "error"; text: string; offers: Offer[] };
export type Messages = { ok: true; messages: Message[] };
export type ModelInfo = { id: string; providerID: string | null; modelID: string; name: string; description: string; usable: boolean };
export type ModelsParams = { agent?: string | null };
export type NewParams = { command_line: string; title?: string | null; cols?: number; rows?: number };
export type Node = { id: string; parent: string | null; label: string; description: string; state: "running" | "waiting" | "pending" | "paused" | "done" | "blocked" | "failed" | "stopped" | "info"; tooltip: string; actions: string[]; open: string | null; args: Record<string, unknown>; attention: boolean; finished: boolean };
export type Offer = { title: string; tool: string; args?: Record<string, unknown> };
export type OperationInfo = { tool: string; method: string; title: string; summary: string; params: Record<string, unknown>; binding: Binding | null };
export type Operations = { ok: true; operations: OperationInfo[] };
export type Option = { value: unknown; label: string; description: string };
export type Output = { command_id: string; data: string; offset: number };
export type Params = Record<string, unknown>;
export type Pill = { text: string; state: "idle" | "running" | "waiting" | "attention"; tooltip: string; attention: number };
export type ProgressInfo = { at: number; summary: string; next: string | null; evidence: string | null };
export type ProviderLimitInfo = { source: "agent"; status: "rate_limited"; observedAt: number; agent: string | null; model: string | null; message: string; retryAt: number | null };
export type Quota = { status: "unknown"; capability: "unsupported"; source: string | null; observedAt: number };
export type ReadInboxParams = { wait_seconds?: number };
export type ResizeParams = { command_id: string; cols: number; rows: number };
export type Result = { ok: true };
export type SendLineParams = { command_id: string; line?: string };
export type Shape = Record<string, unknown>;
export type StartParams = { title?: string | null; command: string; args?: string[]; cwd?: string | null; goal_id?: string | null; cols?: number; rows?: number; env?: Record<string, string>; timeout_seconds?: number | null; shell?: boolean; notify_on_exit?: boolean; pty?: boolean; max_log_bytes?: number; watch_filter?: string | null; watch_until?: string | null; watch_ignore_case?: boolean; watch_until_action?: "stop" | "keep" };
export type Status = { ok: true; loops: Record<string, unknown>[]; goals: Record<string, unknown>[]; commands: Record<string, unknown>[] };
export type SubscribeParams = { cards?: string[] | null };
export type SwitchInfo = { pending: string | null; last: string | null; failure: string | null };
export type SwitchParams = { goal_id?: string | null; agent?: string | null; model?: string | null; resume?: boolean };
export type Switched = { ok: true; message: string; goal: GoalInfo; outcome: "applied" | "deferred"; resumed: boolean };
export type TerminateParams = { command_id: string; remove?: boolean };
export type TranscriptMessage = { role: string; content: string; timestamp: number; messageID: string };
export type TranscriptParams = { goal_id?: string | null; limit?: number };
export type UnfollowParams = { id: string };
export type Views = { ok: true; cards: Record<string, CardContent>; pill: Pill };
export type ViewsChanged = { cards: Record<string, CardChange>; pill: Pill };
export type WatchCounters = { state: "active" | "until-matched" | "flood-suspended" | "budget-exhausted"; matches: number; pushes: number; droppedLines: number; untilMatched: boolean };
export type WatchParams = { command_id: string; watch_filter?: string | null; watch_until?: string | null; watch_ignore_case?: boolean; watch_until_action?: "stop" | "keep"; clear?: boolean };
export type WriteParams = { command_id: string; input: string };

export interface Tools {
  loopd_command_attach: { params: AttachParams; result: Attached };
  loopd_command_await: { params: AwaitParams; result: Done };
  loopd_command_detach: { params: CommandParams; result: Result };
  loopd_command_get: { params: GetParams; result: CommandOutput };
  loopd_command_interrupt: { params: CommandParams; result: CommandResult };
  loopd_command_kill: { params: CommandParams; result: CommandResult };
  loopd_command_list: { params: Params; result: CommandList };
  loopd_command_new: { params: NewParams; result: CommandResult };
  loopd_command_open: { params: CommandParams; result: AboutCommand };
  loopd_command_prune: { params: Params; result: Done };
  loopd_command_remove: { params: CommandParams; result: CommandResult };
  loopd_command_resize: { params: ResizeParams; result: CommandResult };
  loopd_command_restart: { params: CommandParams; result: CommandResult };
  loopd_command_send_line: { params: SendLineParams; result: CommandResult };
  loopd_command_start: { params: StartParams; result: CommandResult };
  loopd_command_terminate: { params: TerminateParams; result: CommandResult };
  loopd_command_unwatch: { params: CommandParams; result: CommandResult };
  loopd_command_watch: { params: WatchParams; result: CommandResult };
  loopd_command_write: { params: WriteParams; result: CommandResult };
  follow_document: { params: FollowParams; result: Result };
  unfollow_document: { params: UnfollowParams; result: Result };
  abort_goal_worker: { params: GoalParams; result: GoalResult };
  clear_goal: { params: GoalParams; result: Done };
  loopd_create_goal: { params: CreateParams; result: Created };
  force_block_goal: { params: ForceBlockParams; result: GoalResult };
  force_complete_goal: { params: ForceCompleteParams; result: GoalResult };
  inspect_background_goal: { params: InspectParams; result: Inspected };
  list_background_goals: { params: ListParams; result: GoalList };
  loopd_list_models: { params: ModelsParams; result: Inventory };
  nudge_goal: { params: GoalParams; result: GoalResult };
  open_goal_checks: { params: GoalParams; result: DocumentResult };
  open_model_list: { params: ModelsParams; result: DocumentResult };
  open_goal_progress: { params: GoalParams; result: FileLocation };
  open_goal_transcript: { params: GoalParams; result: DocumentResult };
  pause_goal: { params: GoalParams; result: GoalResult };
  raise_goal_budget: { params: BudgetParams; result: GoalResult };
  resume_goal: { params: GoalParams; result: GoalResult };
  retry_goal: { params: GoalParams; result: GoalResult };
  send_goal_input: { params: InputParams; result: InputResult };
  switch_goal_identity: { params: SwitchParams; result: Switched };
  toggle_goal_manual: { params: ManualParams; result: GoalResult };
  read_goal_transcript: { params: TranscriptParams; result: GoalTranscript };
  read_inbox: { params: ReadInboxParams; result: Messages };
  answer_question: { params: AnswerParams; result: Done };
  list_choices: { params: ChoicesParams; result: Choices };
  list_operations: { params: Params; result: Operations };
  loopd_doctor: { params: Params; result: Diagnosis };
  loopd_status: { params: Params; result: Status };
  stop_server: { params: Params; result: Result };
  subscribe_views: { params: SubscribeParams; result: Views };
}

export interface ToClient {
  "loopd/command/ended": Ended;
  "loopd/command/inputRefused": InputRefused;
  "loopd/command/output": Output;
  "loopd/document/appended": Appended;
  "loopd/inbox/message": Message;
  "loopd/server/stopping": Shape;
  "loopd/view/changed": ViewsChanged;
}

export interface ToServer {
  "loopd/command/input": Input;
}

export const USER_TOOLS = [
  "loopd_command_await",
  "loopd_command_interrupt",
  "loopd_command_kill",
  "loopd_command_new",
  "loopd_command_open",
  "loopd_command_prune",
  "loopd_command_remove",
  "loopd_command_restart",
  "loopd_command_send_line",
  "loopd_command_terminate",
  "loopd_command_unwatch",
  "loopd_command_watch",
  "abort_goal_worker",
  "clear_goal",
  "loopd_create_goal",
  "force_block_goal",
  "force_complete_goal",
  "nudge_goal",
  "open_goal_checks",
  "open_model_list",
  "open_goal_progress",
  "open_goal_transcript",
  "pause_goal",
  "raise_goal_budget",
  "resume_goal",
  "retry_goal",
  "send_goal_input",
  "switch_goal_identity",
  "toggle_goal_manual",
  "answer_question",
] as const;

export const PUSHES = [
  "loopd/command/ended",
  "loopd/command/inputRefused",
  "loopd/command/output",
  "loopd/document/appended",
  "loopd/inbox/message",
  "loopd/server/stopping",
  "loopd/view/changed",
] as const;

export const CARDS = ["commands"] as const;
