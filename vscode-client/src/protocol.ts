// Written by generate.py from the server's registry. Don't edit it: run `make generate`.

export type AboutCommand = { ok: true; command: CommandInfo; capabilities: Capabilities };
export type AddNoteParams = { loop_id?: string | null; text: string };
export type AgentOffer = { name: string; description: string; mode: string | null; usable: boolean };
export type AnswerParams = { question_id?: string | null; answer: string };
export type Appended = { id: string; text: string; nextOffset: number; entries: Entry[] };
export type Applied = { ok: true; message: string; changed: string[]; conflicts: string[]; verified: boolean | null };
export type ApplyParams = { subject?: string | null; loop_id?: string | null; skip_conflicts?: boolean };
export type Artifact = { path: string; bytes: number };
export type Assignment = { id: string; name: string; owner: string; status: "active" | "paused" | "blocked" | "budget_limited" | "usage_limited" | "complete"; phase: "idle" | "running" | "checking" | "waiting_retry" | "waiting_command" | "waiting_key"; turn: number; agent: string | null; model: string | null; interactive: boolean; lastProgress: ProgressInfo | null; blocker: BlockerInfo | null; pendingIdentity: IdentityInfo | null; modelSwitch: SwitchInfo; agentSwitch: SwitchInfo; modelFallback: FallbackInfo; lastProviderLimit: ProviderLimitInfo | null };
export type AttachParams = { command_id: string; offset?: number | null };
export type Attached = { ok: true; command: CommandInfo; capabilities: Capabilities; offset: number; replayEnd: number; notice: string | null };
export type AwaitParams = { goal_id?: string | null; command_id: string; until?: string | null; ignore_case?: boolean };
export type Binding = { command: string; icon: string; target: string | null; asks: string[]; more: string[]; needsAgent: boolean; confirm: string | null; savesFirst: boolean; inline: boolean; shows: "message" | "document" | "diff" | "terminal" | "folder" | "location" | "chat" };
export type BlockerInfo = { reason: string; needed: string; cause: "worker" | "forced" | "fault" | "failures" | "rejections" | "findings" | "needs_review" | "turns" | "no_progress" | "unmeasured" | "switch"; forced: boolean };
export type BudgetParams = { goal_id?: string | null; costBudget?: number | null; tokenBudget?: number | null; maxTurns?: number | null; lift?: ("costBudget" | "tokenBudget")[] };
export type Capabilities = { spawn: boolean; write: boolean; interruptSignal: boolean; terminate: boolean; resize: boolean; terminalEmulation: boolean };
export type CardChange = { upsert: Node[]; remove: string[]; order: string[] | null };
export type CardContent = { title: string; empty: string; actions: string[]; nodes: Node[] };
export type CatalogInfo = { capability: "supported" | "unsupported" | "unavailable"; source: string | null; switching: boolean; reason: string | null };
export type Chart = { title: string; svg: string };
export type ChartParams = { id: string };
export type Charts = { ok: true; charts: Chart[] };
export type ChatIdentity = { agent?: string | null; model?: string | null };
export type ChatInfo = { id: string; owner: string; agent: string | null; model: string | null; busy: boolean; readOnly: boolean; question: string | null; questions: Consent[]; trouble: string | null; documentId: string; documentEnd: number };
export type ChatResult = { ok: true; chat: ChatInfo; document: Document };
export type Check = { name: string; passed: boolean; required: boolean; detail: string };
export type Choices = { ok: true; options: Option[]; closed: boolean; prompt: string | null };
export type ChoicesParams = { source: string; args?: Record<string, unknown> };
export type CommandInfo = { id: string; title: string; command: string; args: string[]; shell: boolean; cwd: string; owner: string; goalId: string | null; status: "running" | "exited" | "terminated" | "missing"; exitCode: number | null; signal: string | null; endReason: "exit" | "terminate" | "timeout" | "until" | "missing" | null; outcome: string; pid: number | null; pty: boolean; cols: number; rows: number; envKeys: string[]; timeoutSeconds: number | null; notifyOnExit: boolean; startedAt: number; endedAt: number | null; watchFilter: string | null; watchUntil: string | null; watchIgnoreCase: boolean | null; watchUntilAction: "stop" | "keep" | null; watchState: WatchCounters | null };
export type CommandList = { ok: true; commands: CommandInfo[]; capabilities: Capabilities };
export type CommandOutput = { ok: true; command: CommandInfo; capabilities: Capabilities; output: string; offset: number; nextOffset: number; totalBytes: number; droppedBytes: number };
export type CommandParams = { command_id: string };
export type CommandResult = { ok: true; command: CommandInfo; capabilities: Capabilities; command_id: string; message: string; warnings: string[] };
export type CompletionInfo = { summary: string; evidence: string; forced: boolean; tree: string | null };
export type Consent = { id: string; text: string; options: string[] };
export type Created = { ok: true; message: string; goal: GoalInfo; goalID: string; workerSessionID: string; artifactDir: string; agent: string | null; model: string | null; costBudget: number | null; tokenBudget: number | null; checks: string[]; workspaceWrite: boolean; defaultsApplied: DefaultsApplied; guarded: string[]; details: string[]; warnings: string[] };
export type DefaultsApplied = { agent: boolean; model: boolean; checks: boolean };
export type Diagnosis = { ok: true; checks: Check[] };
export type Diff = { ok: true; title: string; diff: string; files: FileDiff[]; diffBase64: string | null; isCut: boolean };
export type DiffParams = { loop_id?: string | null; task_id?: string | null };
export type Document = { id: string; title: string; language: "markdown" | "log" | "diff"; text: string; nextOffset: number | null; entries: Entry[] };
export type DocumentResult = { ok: true; document: Document };
export type Done = { ok: true; message: string };
export type Ended = { command_id: string; command: CommandInfo };
export type Entry = { role: string; heading: string; text: string; continues: boolean };
export type EntryInfo = { id: string; owner: string; goal: string; job: string | null; checkout: string; status: "queued" | "started" | "nothing_to_do" | "refused" | "cancelled"; reason: string; queuedAt: number };
export type EntryParams = { loop_id: string };
export type FallbackInfo = { attempted: string[]; status: "none" | "ready" | "applied" | "exhausted" };
export type FileDiff = { path: string; status: "added" | "modified" | "deleted"; before: string | null; after: string | null };
export type Finding = { id: string; kind: "oracle_changed" | "test_weakened" | "suppression_added" | "protected_path" | "expectation_changed" | "check_gamed"; path: string; line?: number | null; message: string; status?: "open" | "review" | "accepted" | "allowed"; before?: string; after?: string; reason?: string | null };
export type FindingParams = { finding_id: string; subject?: string | null };
export type Folder = { ok: true; folder: string; branch: string };
export type FollowParams = { id: string; offset?: number };
export type ForceBlockParams = { goal_id?: string | null; reason: string; needed?: string };
export type ForceCompleteParams = { goal_id?: string | null; summary?: string; evidence?: string };
export type GcParams = { days?: number };
export type GetParams = { command_id: string; offset_bytes?: number | null; limit_bytes?: number; pattern?: string | null; ignore_case?: boolean };
export type GoalConfig = { maxTurns: number; maxNoProgress: number; maxFailures: number; maxEvaluatorRejections: number; timeoutMs: number; compactEvery: number | null; agent: string | null; model: string | null; worker: string | null; checks: string[]; checkCwd: string; workspaceWrite: boolean; workdir: string; isolate: boolean; artifactDir: string; progressFile: string; costBudget: number | null; tokenBudget: number | null; fallbackModels: string[]; interactive: boolean; protect: string[]; allow: string[]; limits: GoalLimits };
export type GoalDetail = { id: string; name: string; owner: string; status: "active" | "paused" | "blocked" | "budget_limited" | "usage_limited" | "complete"; phase: "idle" | "running" | "checking" | "waiting_retry" | "waiting_command" | "waiting_key"; turn: number; agent: string | null; model: string | null; interactive: boolean; lastProgress: ProgressInfo | null; blocker: BlockerInfo | null; pendingIdentity: IdentityInfo | null; modelSwitch: SwitchInfo; agentSwitch: SwitchInfo; modelFallback: FallbackInfo; lastProviderLimit: ProviderLimitInfo | null; objective: string; createdAt: number; workerSessionID: string; config: GoalConfig; runtime: GoalRuntime; completionEvidence: CompletionInfo | null; lastVerdict: string | null; findings: Finding[]; progressHistory: ProgressInfo[]; pendingInbox: string[]; sandbox: SandboxInfo | null; transcriptTail: TranscriptMessage[] | null; activeToolCallIDs: string[]; artifactSummary: Artifact[] };
export type GoalInfo = { id: string; name: string; owner: string; status: "active" | "paused" | "blocked" | "budget_limited" | "usage_limited" | "complete"; phase: "idle" | "running" | "checking" | "waiting_retry" | "waiting_command" | "waiting_key"; turn: number; agent: string | null; model: string | null; interactive: boolean; lastProgress: ProgressInfo | null; blocker: BlockerInfo | null; pendingIdentity: IdentityInfo | null; modelSwitch: SwitchInfo; agentSwitch: SwitchInfo; modelFallback: FallbackInfo; lastProviderLimit: ProviderLimitInfo | null; objective: string; createdAt: number; workerSessionID: string; config: GoalConfig; runtime: GoalRuntime; completionEvidence: CompletionInfo | null; lastVerdict: string | null; findings: Finding[]; progressHistory: ProgressInfo[]; pendingInbox: string[]; sandbox: SandboxInfo | null };
export type GoalLimits = { maxTurns: number; maxNoProgress: number; maxFailures: number; maxEvaluatorRejections: number; timeoutMs: number; compactEvery: number | null };
export type GoalList = { ok: true; goals: GoalSummary[] };
export type GoalParams = { goal_id?: string | null };
export type GoalResult = { ok: true; message: string; goal: GoalInfo };
export type GoalRuntime = { phase: "idle" | "running" | "checking" | "waiting_retry" | "waiting_command" | "waiting_key"; runCount: number; budgetTurnCount: number; runGeneration: number; activeRunID: string | null; agentSessionID: string | null; evaluatorRejectionCount: number; freeRetryPending: boolean; consecutiveFailures: number; noProgressCount: number; forceFinishRequested: boolean; stuck: boolean; lastError: string | null; lastActivityAt: number | null; workerAbortedAt: number | null; retryAt: number | null; awaitedCommands: string[]; missingKeys: string[]; tokensUsed: number; costUsed: number | null; usageEstimated: boolean; timeUsedSeconds: number };
export type GoalSummary = { id: string; name: string; owner: string; status: "active" | "paused" | "blocked" | "budget_limited" | "usage_limited" | "complete"; phase: "idle" | "running" | "checking" | "waiting_retry" | "waiting_command" | "waiting_key"; turn: number; agent: string | null; model: string | null; interactive: boolean; lastProgress: ProgressInfo | null; blocker: BlockerInfo | null };
export type GoalTranscript = { ok: true; messages: TranscriptMessage[] };
export type IdentityInfo = { agent: string | null; model: string | null };
export type InitParams = { yes?: boolean; agent?: string | null; install?: boolean; verify_command?: string | null; setup?: string | null; sandbox?: boolean | null; skip?: ("agent" | "login" | "verify" | "setup" | "sandbox")[] };
export type Input = { command_id: string; data: string };
export type InputParams = { goal_id?: string | null; message: string };
export type InputRefused = { command_id: string; message: string };
export type InputResult = { ok: true; message: string; goal: GoalInfo; queued: boolean };
export type InspectParams = { goal_id?: string | null; includeTranscript?: boolean };
export type Inspected = { ok: true; goal: GoalDetail };
export type Inventory = { ok: true; models: ModelInfo[]; catalog: CatalogInfo; agents: AgentOffer[]; agentCatalog: CatalogInfo; quota: Quota; assignedGoals: Assignment[] };
export type IsolatedParams = { subject?: string | null; loop_id?: string | null };
export type JobInfo = { name: string; file: string | null; arguments: Record<string, unknown>; schedule: string | null; scheduled: ScheduleInfo | null; fault: string | null; lastLoopId: string | null };
export type JobList = { ok: true; message: string; jobs: JobInfo[] };
export type JobParams = { name: string };
export type JobRun = { ok: true; message: string; loop: LoopInfo | null; nothingToDo: boolean; warnings: string[]; details: string[] };
export type Location = { ok: true; path: string; line: number };
export type LogParams = { loop_id?: string | null; task_id?: string | null };
export type LoopInfo = { id: string; owner: string; goal: string; verifyCommand: string; status: "running" | "waiting" | "stopped" | "queued"; outcome: "goal_met" | "needs_review" | "plateau" | "oracle_too_weak" | "oracle_tampered" | "no_progress" | "limit_reached" | "blocked" | "stopped_by_user" | null; reason: string; waiting: WaitInfo | null; iterations: number; workdir: string; branch: string | null; agent: string | null; model: string | null; worker: string | null; parallelism: number; limits: Record<string, number | null>; tasks: TaskInfo[]; counts: Record<string, number>; problems: number[]; ladder: RungInfo[]; rules: RuleInfo[]; metric: MetricInfo | null; findings: Finding[]; verdictCurrent: boolean; sandbox: SandboxInfo | null; flaky: boolean; usage: Usage; seconds: number; armedAt: number; passedTree: string | null; warnings: string[] };
export type LoopParams = { loop_id?: string | null };
export type LoopResult = { ok: true; loop: LoopInfo; message: string; warnings: string[]; details: string[] };
export type ManualParams = { goal_id?: string | null; interactive?: boolean | null };
export type Message = { id: string; at: number; owner: string; subject: string; kind: string; level: "info" | "warning" | "error"; text: string; offers: Offer[] };
export type MessageParams = { message_id: string };
export type Messages = { ok: true; messages: Message[] };
export type MetricInfo = { command: string; direction: "minimize" | "maximize"; unit: string; baseline: number; best: number; target: number | null; improved: boolean; interval: number[] | null; history: TryInfo[] };
export type ModelInfo = { id: string; providerID: string | null; modelID: string; name: string; description: string; usable: boolean };
export type ModelsParams = { agent?: string | null };
export type NewParams = { command_line: string; title?: string | null; cols?: number; rows?: number };
export type NewWatchedParams = { command_line: string; title?: string | null; cols?: number; rows?: number; watch_until: string };
export type Node = { id: string; parent: string | null; label: string; description: string; lead: string; state: "running" | "waiting" | "pending" | "paused" | "done" | "blocked" | "failed" | "stopped" | "info"; tooltip: string; actions: string[]; open: string | null; args: Record<string, unknown>; attention: boolean; button: boolean; finished: boolean };
export type NoteInfo = { id: string; text: string; author: string; taskId: string | null };
export type NoteList = { ok: true; notes: NoteInfo[] };
export type NoteResult = { ok: true; note: NoteInfo; message: string };
export type Notice = { id: string; at: number; owner: string; subject: string; kind: string; level: "info" | "warning" | "error"; text: string; offers: Offer[]; notice: string };
export type Offer = { title: string; tool: string; args?: Record<string, unknown> };
export type OperationInfo = { tool: string; method: string; title: string; summary: string; params: Record<string, unknown>; binding: Binding | null };
export type Operations = { ok: true; operations: OperationInfo[] };
export type Option = { value: unknown; label: string; description: string };
export type Output = { command_id: string; data: string; offset: number };
export type Params = Record<string, unknown>;
export type Pill = { text: string; state: "idle" | "running" | "waiting" | "attention"; tooltip: string; attention: number; unseen: number };
export type PlanParams = { path: string; any_order?: boolean };
export type PlanPreview = { ok: true; format: string; tasks: TaskInfo[]; counts: Record<string, number>; goal: string | null; verifyCommand: string | null; prose: string; warnings: string[] };
export type ProgressInfo = { at: number; summary: string; next: string | null; evidence: string | null };
export type Proposed = { ok: true; message: string; pullRequests: PullRequestInfo[] };
export type ProviderLimitInfo = { source: "agent"; status: "rate_limited" | "outage"; observedAt: number; since: number; agent: string | null; model: string | null; message: string; retryAt: number | null };
export type PullRequestInfo = { url: string; branch: string; draft: boolean; owners: string | null; message: string };
export type PullRequestParams = { subject?: string | null; loop_id?: string | null; split?: "owners" | null };
export type QueueList = { ok: true; message: string; entries: EntryInfo[] };
export type Quota = { status: "unknown"; capability: "unsupported"; source: string | null; observedAt: number };
export type ReadInboxParams = { wait_seconds?: number };
export type RemarkParams = { loop_id?: string | null; path: string; line: number; text: string; quote?: string };
export type RemoveNoteParams = { loop_id?: string | null; note_id: string };
export type ResizeParams = { command_id: string; cols: number; rows: number };
export type Restarted = { command_id: string; command: CommandInfo };
export type Result = { ok: true };
export type ResumeParams = { loop_id?: string | null; agent?: string | null; model?: string | null; worker?: string | null; fix?: string | null; learn?: boolean; escalate?: string[]; finish_plan?: boolean; task_verify?: string | null; holdout?: string | null; reviewer?: string | null; target?: string | number | null; allow?: string[]; cost_budget?: number | null; token_budget?: number | null; time_budget?: number | null; max_iterations?: number | null; max_no_progress?: number | null; max_attempts?: number | null; verify_timeout?: number | null; verify_command?: string | null };
export type RuleInfo = { problem: string; language: string; status: "asked" | "accepted" | "applied" | "rejected" | "withdrawn"; reason: string; rule: string; taskId: string | null; fixed: number };
export type RunJobParams = { name: string };
export type RungInfo = { rung: "fix" | "rule" | "worker" | "escalate"; name: string; runs: number; fixed: number; seconds: number; usage: Usage };
export type SandboxInfo = { writable: string[]; hidden: string[]; network: boolean };
export type ScheduleInfo = { cron: string; timer: "systemd" | "launchd" | "cron"; checkout: string; nextAt: number; paused: string | null };
export type ScheduleParams = { name: string; force?: boolean };
export type Scheduled = { ok: true; message: string; scheduled: ScheduleInfo; warnings: string[] };
export type SeenParams = { message_id?: string | null; subject?: string | null; loop_id?: string | null; goal_id?: string | null; command_id?: string | null };
export type SendLineParams = { command_id: string; line?: string };
export type SendParams = { agent?: string | null; model?: string | null; message: string };
export type Sent = { ok: true; chat: ChatInfo; warnings: string[] };
export type SettleParams = { loop_id?: string | null; notifications?: boolean };
export type Settled = { ok: true; warnings: string[]; pullRequests: string[]; pullRequestFailed: boolean };
export type SetupParams = { agent?: string | null; model?: string | null; worker?: string | null; fix?: string | null; learn?: boolean; escalate?: string[]; finish_plan?: boolean; task_verify?: string | null; holdout?: string | null; reviewer?: string | null; target?: string | number | null; allow?: string[]; cost_budget?: number | null; token_budget?: number | null; time_budget?: number | null; max_iterations?: number | null; max_no_progress?: number | null; max_attempts?: number | null; verify_timeout?: number | null; goal: string; verify_command: string; tasks?: (string | TaskFields)[]; metric?: string | null; minimize?: boolean; maximize?: boolean; metric_pattern?: string | null; first_task_hint?: string | null; tracking_file?: string | null; any_order?: boolean; workdir?: string | null; isolate?: boolean; parallelism?: number; branch?: string | null; commit_message?: string | null; pr?: boolean; setup?: string | null; sandbox?: boolean | null; protect?: string[]; confirm?: number; fallback_models?: string[]; queue?: boolean; foreground?: boolean; report?: string | null; force?: boolean };
export type Shape = Record<string, unknown>;
export type StartParams = { title?: string | null; command: string; args?: string[]; cwd?: string | null; goal_id?: string | null; cols?: number; rows?: number; env?: Record<string, string>; timeout_seconds?: number | null; shell?: boolean; notify_on_exit?: boolean; pty?: boolean; max_log_bytes?: number; watch_filter?: string | null; watch_until?: string | null; watch_ignore_case?: boolean; watch_until_action?: "stop" | "keep" };
export type Status = { ok: true; loops: Record<string, unknown>[]; goals: Record<string, unknown>[]; commands: Record<string, unknown>[]; storageFault: string | null };
export type Step = { name: "agent" | "login" | "verify" | "setup" | "sandbox"; done: boolean; text: string; offers: Offer[] };
export type Steps = { ok: true; message: string; steps: Step[]; offers: Offer[]; changes: string[]; firstLoop: string | null };
export type SubjectParams = { subject?: string | null };
export type SubscribeParams = { cards?: string[] | null };
export type SwitchInfo = { pending: string | null; last: string | null; failure: string | null };
export type Switched = { ok: true; message: string; goal: GoalInfo; outcome: "applied" | "deferred"; resumed: boolean };
export type TaskFields = { id?: string | null; title: string; description?: string; needs?: string[]; worktree?: string | null; files?: string[]; check?: string | null };
export type TaskInfo = { id: string; title: string; description: string; headings: string[]; check: string | null; status: "pending" | "running" | "completed" | "blocked" | "failed" | "dropped"; needs: string[]; worktree: string | null; files: string[]; notes: string[]; attempts: number; origin: "user" | "problems" | "agent" | "verify" | "guard" | "holdout" | "reviewer" | "rule" | "try"; optional: boolean; changedFiles: string[] };
export type TaskList = { ok: true; tasks: TaskInfo[]; counts: Record<string, number>; omitted: number };
export type TaskParams = { loop_id?: string | null; task_id: string };
export type TaskResult = { ok: true; task: TaskInfo; message: string; offers: Offer[] };
export type TerminateParams = { command_id: string; remove?: boolean };
export type TranscriptMessage = { role: string; content: string; timestamp: number; messageID: string };
export type TranscriptParams = { goal_id?: string | null; limit?: number };
export type Trial = { ok: true; checks: Check[]; message: string };
export type TryInfo = { taskId: string; idea: string; value: number | null; against: number | null; kept: boolean; why: string; measurements: number };
export type UnfollowParams = { id: string };
export type UpdateParams = { loop_id?: string | null; task_id?: string | null; status?: "pending" | "running" | "completed" | "blocked" | "failed" | "dropped" | null; failed_approach?: string | null; title?: string | null; description?: string | null; needs?: string[] | null; worktree?: string | null; files?: string[] | null; check?: string | null };
export type Usage = { tokens?: number; cost?: number | null; estimated?: boolean };
export type VerifyParams = { loop_id?: string | null; fresh?: boolean };
export type VerifyResult = { ok: true; exitCode: number; output: string; cached: boolean; timedOut: boolean; problems: number; logPath: string };
export type Views = { ok: true; cards: Record<string, CardContent>; pill: Pill };
export type ViewsChanged = { cards: Record<string, CardChange>; pill: Pill };
export type WaitInfo = { cause: "rate_limit" | "outage" | "backoff" | "missing_key" | "storage"; since: number | null; resumeAt: number | null; source: "provider" | "backoff"; message: string };
export type WatchCounters = { state: "active" | "until-matched" | "flood-suspended" | "budget-exhausted"; matches: number; pushes: number; droppedLines: number; untilMatched: boolean };
export type WatchParams = { command_id: string; watch_filter?: string | null; watch_until?: string | null; watch_ignore_case?: boolean; watch_until_action?: "stop" | "keep"; clear?: boolean };
export type WriteParams = { command_id: string; input: string };
export type loopd__protocol__chat__SwitchParams = { agent?: string | null; model?: string | null };
export type loopd__protocol__goal_identities__SwitchParams = { goal_id?: string | null; agent?: string | null; model?: string | null; resume?: boolean };
export type loopd__protocol__goals__CreateParams = { name?: string | null; objective: string; checks?: string[] | null; checkCwd?: string | null; workspaceWrite?: boolean; agent?: string | null; model?: string | null; worker?: string | null; fallbackModels?: string[]; costBudget?: number | null; tokenBudget?: number | null; maxTurns?: number | null; maxNoProgress?: number | null; maxFailures?: number; maxEvaluatorRejections?: number; timeoutMs?: number; compactEvery?: number | null; progressFile?: string | null; interactive?: boolean; workdir?: string | null; isolate?: boolean; branch?: string | null; commitMessage?: string | null; pr?: boolean; setup?: string | null; sandbox?: boolean | null; holdout?: string | null; reviewer?: string | null; protect?: string[]; allow?: string[] };
export type loopd__protocol__goals__ListParams = { includeComplete?: boolean };
export type loopd__protocol__tasks__CreateParams = { loop_id?: string | null; id?: string | null; title: string; description?: string; needs?: string[]; worktree?: string | null; files?: string[]; check?: string | null };
export type loopd__protocol__tasks__ListParams = { loop_id?: string | null; status?: "pending" | "running" | "completed" | "blocked" | "failed" | "dropped" | null };

export interface Tools {
  cancel_chat_turn: { params: Params; result: Done };
  clear_chat: { params: Params; result: ChatResult };
  compact_chat: { params: Params; result: Done };
  follow_chat: { params: Params; result: Result };
  open_chat: { params: ChatIdentity; result: ChatResult };
  send_chat_message: { params: SendParams; result: Sent };
  switch_chat_identity: { params: loopd__protocol__chat__SwitchParams; result: Done };
  loopd_command_attach: { params: AttachParams; result: Attached };
  loopd_command_await: { params: AwaitParams; result: Done };
  loopd_command_detach: { params: CommandParams; result: Result };
  loopd_command_get: { params: GetParams; result: CommandOutput };
  loopd_command_interrupt: { params: CommandParams; result: CommandResult };
  loopd_command_kill: { params: CommandParams; result: CommandResult };
  loopd_command_list: { params: Params; result: CommandList };
  loopd_command_log: { params: CommandParams; result: DocumentResult };
  loopd_command_new: { params: NewParams; result: CommandResult };
  loopd_command_new_watched: { params: NewWatchedParams; result: CommandResult };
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
  get_charts: { params: ChartParams; result: Charts };
  follow_document: { params: FollowParams; result: Result };
  unfollow_document: { params: UnfollowParams; result: Result };
  accept_finding: { params: FindingParams; result: Done };
  accept_all_findings: { params: SubjectParams; result: Done };
  open_finding: { params: FindingParams; result: Location };
  show_finding: { params: FindingParams; result: Diff };
  undo_finding: { params: FindingParams; result: Done };
  abort_goal_worker: { params: GoalParams; result: GoalResult };
  clear_goal: { params: GoalParams; result: Done };
  loopd_create_goal: { params: loopd__protocol__goals__CreateParams; result: Created };
  goal_diff: { params: GoalParams; result: Diff };
  force_block_goal: { params: ForceBlockParams; result: GoalResult };
  force_complete_goal: { params: ForceCompleteParams; result: GoalResult };
  inspect_background_goal: { params: InspectParams; result: Inspected };
  list_background_goals: { params: loopd__protocol__goals__ListParams; result: GoalList };
  loopd_list_models: { params: ModelsParams; result: Inventory };
  nudge_goal: { params: GoalParams; result: GoalResult };
  open_goal_checks: { params: GoalParams; result: DocumentResult };
  open_model_list: { params: ModelsParams; result: DocumentResult };
  open_goal_progress: { params: GoalParams; result: Location };
  open_goal_transcript: { params: GoalParams; result: DocumentResult };
  pause_goal: { params: GoalParams; result: GoalResult };
  raise_goal_budget: { params: BudgetParams; result: GoalResult };
  get_goal_report: { params: GoalParams; result: DocumentResult };
  resume_goal: { params: GoalParams; result: GoalResult };
  retry_goal: { params: GoalParams; result: GoalResult };
  send_goal_input: { params: InputParams; result: InputResult };
  switch_goal_identity: { params: loopd__protocol__goal_identities__SwitchParams; result: Switched };
  toggle_goal_manual: { params: ManualParams; result: GoalResult };
  read_goal_transcript: { params: TranscriptParams; result: GoalTranscript };
  dismiss_message: { params: MessageParams; result: Done };
  dismiss_all_messages: { params: Params; result: Done };
  read_inbox: { params: ReadInboxParams; result: Messages };
  mark_seen: { params: SeenParams; result: Result };
  list_jobs: { params: Params; result: JobList };
  run_job: { params: RunJobParams; result: JobRun };
  schedule_job: { params: ScheduleParams; result: Scheduled };
  run_job_if_due: { params: JobParams; result: Done };
  unschedule_job: { params: JobParams; result: Done };
  adjust_loop: { params: ResumeParams; result: LoopResult };
  clear_loop: { params: LoopParams; result: Done };
  remove_old_loops: { params: GcParams; result: Done };
  get_loop: { params: LoopParams; result: LoopResult };
  hold_loop: { params: EntryParams; result: Done };
  get_verify_output: { params: LoopParams; result: DocumentResult };
  get_loop_report: { params: LoopParams; result: DocumentResult };
  resume_loop: { params: ResumeParams; result: LoopResult };
  resume_loop_now: { params: LoopParams; result: LoopResult };
  settle_loop: { params: SettleParams; result: Settled };
  setup_loop: { params: SetupParams; result: LoopResult };
  stop_loop: { params: LoopParams; result: LoopResult };
  get_loop_transcript: { params: LogParams; result: DocumentResult };
  run_verify: { params: VerifyParams; result: VerifyResult };
  add_note: { params: AddNoteParams; result: NoteResult };
  list_notes: { params: LoopParams; result: NoteList };
  remove_note: { params: RemoveNoteParams; result: Done };
  answer_question: { params: AnswerParams; result: Done };
  cancel_queued_loop: { params: EntryParams; result: Done };
  list_queue: { params: Params; result: QueueList };
  list_choices: { params: ChoicesParams; result: Choices };
  list_operations: { params: Params; result: Operations };
  start_demo: { params: Params; result: CommandResult };
  loopd_doctor: { params: Params; result: Diagnosis };
  loopd_init: { params: InitParams; result: Steps };
  loopd_status: { params: Params; result: Status };
  stop_server: { params: Params; result: Result };
  send_trial_notification: { params: Params; result: Trial };
  task_create: { params: loopd__protocol__tasks__CreateParams; result: TaskResult };
  task_diff: { params: DiffParams; result: Diff };
  task_drop: { params: TaskParams; result: TaskResult };
  task_integrate: { params: TaskParams; result: TaskResult };
  task_list: { params: loopd__protocol__tasks__ListParams; result: TaskList };
  preview_plan: { params: PlanParams; result: PlanPreview };
  add_remark: { params: RemarkParams; result: TaskResult };
  task_retry: { params: TaskParams; result: TaskResult };
  task_revert: { params: TaskParams; result: TaskResult };
  task_update: { params: UpdateParams; result: TaskResult };
  subscribe_views: { params: SubscribeParams; result: Views };
  apply_work: { params: ApplyParams; result: Applied };
  discard_work: { params: IsolatedParams; result: Done };
  open_worktree: { params: IsolatedParams; result: Folder };
  open_pull_request: { params: PullRequestParams; result: Proposed };
}

export interface ToClient {
  "loopd/chat/changed": ChatInfo;
  "loopd/command/ended": Ended;
  "loopd/command/inputRefused": InputRefused;
  "loopd/command/output": Output;
  "loopd/command/restarted": Restarted;
  "loopd/document/appended": Appended;
  "loopd/inbox/message": Notice;
  "loopd/server/stopping": Shape;
  "loopd/view/changed": ViewsChanged;
}

export interface ToServer {
  "loopd/command/input": Input;
}

export const USER_TOOLS = [
  "cancel_chat_turn",
  "clear_chat",
  "compact_chat",
  "open_chat",
  "send_chat_message",
  "switch_chat_identity",
  "loopd_command_await",
  "loopd_command_interrupt",
  "loopd_command_kill",
  "loopd_command_log",
  "loopd_command_new",
  "loopd_command_new_watched",
  "loopd_command_open",
  "loopd_command_prune",
  "loopd_command_remove",
  "loopd_command_restart",
  "loopd_command_send_line",
  "loopd_command_terminate",
  "loopd_command_unwatch",
  "loopd_command_watch",
  "accept_finding",
  "accept_all_findings",
  "open_finding",
  "show_finding",
  "undo_finding",
  "abort_goal_worker",
  "clear_goal",
  "loopd_create_goal",
  "goal_diff",
  "force_block_goal",
  "force_complete_goal",
  "nudge_goal",
  "open_goal_checks",
  "open_model_list",
  "open_goal_progress",
  "open_goal_transcript",
  "pause_goal",
  "raise_goal_budget",
  "get_goal_report",
  "resume_goal",
  "retry_goal",
  "send_goal_input",
  "switch_goal_identity",
  "toggle_goal_manual",
  "dismiss_message",
  "dismiss_all_messages",
  "list_jobs",
  "run_job",
  "schedule_job",
  "unschedule_job",
  "adjust_loop",
  "clear_loop",
  "remove_old_loops",
  "get_verify_output",
  "get_loop_report",
  "resume_loop",
  "resume_loop_now",
  "setup_loop",
  "stop_loop",
  "get_loop_transcript",
  "add_note",
  "remove_note",
  "answer_question",
  "cancel_queued_loop",
  "start_demo",
  "loopd_init",
  "send_trial_notification",
  "task_create",
  "task_diff",
  "task_drop",
  "task_integrate",
  "add_remark",
  "task_retry",
  "task_revert",
  "task_update",
  "apply_work",
  "discard_work",
  "open_worktree",
  "open_pull_request",
] as const;

export const PUSHES = [
  "loopd/chat/changed",
  "loopd/command/ended",
  "loopd/command/inputRefused",
  "loopd/command/output",
  "loopd/command/restarted",
  "loopd/document/appended",
  "loopd/inbox/message",
  "loopd/server/stopping",
  "loopd/view/changed",
] as const;

export const CARDS = ["inbox", "progress", "tasks", "jobs", "goals", "commands"] as const;
