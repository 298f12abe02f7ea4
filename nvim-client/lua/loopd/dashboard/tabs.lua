-- Each tab's cards, and its keys and colon commands that run an operation.

---@class loopd.Shortcut
---@field key? string
---@field colon? string
---@field usage? string What follows the colon command.
---@field tools string[] The first that the row, or a row above it, offers is run.
---@field asks? string[] In place of the binding's.
---@field anywhere? boolean It needs no row, and an empty tab lists it.
---@field help string

---@class loopd.Tab
---@field name string
---@field title string
---@field cards string[]
---@field log? string The operation behind the log view.
---@field bare? string The operation that takes a line which is no colon command.
---@field footer string[] Keys and their words, in pairs.
---@field shortcuts loopd.Shortcut[]

local ACCEPT = { key = "y", colon = "accept", tools = { "accept_finding" }, help = "Accept the finding" }
local UNDO = { key = "u", colon = "undo", tools = { "undo_finding" }, help = "Undo the finding's change" }
local COMPARE = { key = "b", tools = { "show_finding" }, help = "Show it before and after" }

-- stylua: ignore
---@type loopd.Tab[]
return {
  {
    name = "inbox",
    title = "Inbox",
    cards = { "inbox" },
    footer = { "x", "dismiss", "y", "accept", "u", "undo", "b", "before/after" },
    shortcuts = {
      { key = "x", colon = "dismiss", tools = { "dismiss_message" }, help = "Dismiss the message" },
      { key = "X", tools = { "dismiss_all_messages" }, help = "Dismiss all messages" },
      ACCEPT, UNDO, COMPARE,
    },
  },
  {
    name = "loops",
    title = "Loops",
    cards = { "progress", "tasks", "jobs" },
    log = "get_loop_transcript",
    footer = { "n", "start", "p", "stop", "r", "resume", "d", "diff" },
    shortcuts = {
      { key = "n", colon = "start", usage = "GOAL", tools = { "setup_loop" }, anywhere = true, help = "Start a loop" },
      { key = "p", colon = "stop", tools = { "stop_loop" }, help = "Stop the loop" },
      { key = "r", colon = "resume", tools = { "resume_loop_now", "resume_loop" }, help = "Resume it, or end its wait" },
      { key = "X", colon = "clear", tools = { "clear_loop" }, help = "Clear the loop" },
      { key = "d", colon = "diff", tools = { "task_diff" }, help = "Show the changes" },
      { key = "m", colon = "report", tools = { "get_loop_report" }, help = "Show the report" },
      { key = "t", colon = "add", usage = "TITLE", tools = { "task_create" }, help = "Add a task" },
      { key = "e", colon = "edit", tools = { "task_update" }, help = "Edit the task" },
      { key = "R", colon = "retry", tools = { "task_retry" }, help = "Retry the task" },
      { key = "x", colon = "drop", tools = { "task_drop" }, help = "Drop the task" },
      { key = "i", colon = "note", usage = "TEXT", tools = { "add_note" }, help = "Tell every later worker" },
      ACCEPT, UNDO, COMPARE,
      { key = "I", colon = "init", tools = { "loopd_init" }, anywhere = true, help = "Set up Loopd, step by step" },
      { key = "D", colon = "demo", tools = { "start_demo" }, anywhere = true, help = "Try the demo, which needs no agent" },
    },
  },
  {
    name = "goals",
    title = "Goals",
    cards = { "goals" },
    log = "open_goal_transcript",
    footer = { "n", "start", "i", "send", "p", "pause", "r", "resume" },
    shortcuts = {
      { key = "n", colon = "start", tools = { "loopd_create_goal" }, anywhere = true, help = "Start a goal" },
      { key = "i", colon = "send", usage = "MESSAGE", tools = { "send_goal_input" }, help = "Send words as a turn" },
      { key = "p", colon = "pause", tools = { "pause_goal" }, help = "Pause" },
      { key = "r", colon = "resume", tools = { "resume_goal" }, help = "Resume" },
      { key = "R", colon = "retry", tools = { "retry_goal" }, help = "Retry a blocked goal" },
      { key = "x", colon = "clear", tools = { "clear_goal" }, help = "Clear" },
      { key = "A", colon = "abort", tools = { "abort_goal_worker" }, help = "Abort this turn" },
      { key = "N", colon = "nudge", tools = { "nudge_goal" }, help = "Prompt again now" },
      { key = "d", colon = "diff", tools = { "goal_diff" }, help = "Show the changes" },
      { key = "m", colon = "report", tools = { "get_goal_report" }, help = "Show the report" },
      ACCEPT, COMPARE,
      { colon = "force", usage = "SUMMARY --evidence TEXT", tools = { "force_complete_goal" }, help = "Complete with no checks" },
      { colon = "block", usage = "REASON --needed TEXT", tools = { "force_block_goal" }, help = "Block" },
      { colon = "interactive", tools = { "toggle_goal_manual" }, help = "Toggle manual mode" },
      { colon = "model", usage = "PROVIDER/MODEL", tools = { "switch_goal_identity" }, asks = { "model" }, help = "Switch model" },
      { colon = "agent", usage = "NAME", tools = { "switch_goal_identity" }, asks = { "agent" }, help = "Switch agent" },
      { colon = "models", tools = { "open_model_list" }, help = "List models" },
      { colon = "agents", tools = { "open_model_list" }, asks = {}, help = "List agents" },
    },
  },
  {
    name = "commands",
    title = "Commands",
    cards = { "commands" },
    bare = "loopd_command_send_line",
    footer = { "n", "new", "^C", "interrupt", "R", "restart", "x", "remove" },
    shortcuts = {
      { key = "n", colon = "new", usage = "COMMAND LINE", tools = { "loopd_command_new" }, anywhere = true, help = "Start a command" },
      { key = "W", tools = { "loopd_command_new_watched" }, anywhere = true, help = "Start one, and wait for a line" },
      { key = "m", tools = { "loopd_command_log" }, help = "Open the log" },
      { key = "i", colon = "type", usage = "LINE", tools = { "loopd_command_send_line" }, help = "Type a line; so does bare text" },
      { key = "<C-c>", colon = "interrupt", tools = { "loopd_command_interrupt" }, help = "SIGINT" },
      { key = "T", colon = "terminate", tools = { "loopd_command_terminate" }, help = "SIGTERM, then SIGKILL" },
      { key = "X", colon = "kill", tools = { "loopd_command_kill" }, help = "SIGKILL now" },
      { key = "R", colon = "restart", tools = { "loopd_command_restart" }, help = "Run it again, with a new id" },
      { key = "x", colon = "remove", tools = { "loopd_command_remove" }, help = "Remove a finished command" },
      { key = "w", colon = "watch", usage = "PATTERN", tools = { "loopd_command_watch" }, help = "Report matching lines" },
      { colon = "await", usage = "GOAL", tools = { "loopd_command_await" }, help = "Make a goal wait for it" },
    },
  },
}
