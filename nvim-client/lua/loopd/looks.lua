-- The highlight groups, and the mark and group for each state of a node or of the pill.
local LINKS = {
  LoopdRunning = "DiagnosticInfo",
  LoopdWaiting = "DiagnosticWarn",
  LoopdAttention = "DiagnosticWarn",
  LoopdDone = "DiagnosticOk",
  LoopdFailed = "DiagnosticError",
  LoopdMuted = "Comment",
  LoopdHeading = "Title",
  LoopdKey = "Special",
  LoopdTab = "Comment",
  LoopdTabActive = "PmenuSel",
  LoopdSelected = "Visual",
  LoopdSpeaker = "Title",
  LoopdToolCall = "Comment",
}

-- A default link outlives the `:highlight clear` of a new colour scheme.
for group, target in pairs(LINKS) do
  vim.cmd.highlight("default", "link", group, target)
end

---@type table<string, {mark: string, group: string}>
return {
  running = { mark = "●", group = "LoopdRunning" },
  waiting = { mark = "◔", group = "LoopdWaiting" },
  pending = { mark = "○", group = "LoopdMuted" },
  paused = { mark = "‖", group = "LoopdWaiting" },
  done = { mark = "✓", group = "LoopdDone" },
  blocked = { mark = "!", group = "LoopdAttention" },
  failed = { mark = "✗", group = "LoopdFailed" },
  stopped = { mark = "■", group = "LoopdMuted" },
  info = { mark = "·", group = "LoopdMuted" },
  attention = { mark = "!", group = "LoopdAttention" },
  idle = { mark = "○", group = "LoopdMuted" },
}
