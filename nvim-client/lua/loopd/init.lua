-- The public API. It must load on any Neovim, so that an old one can be told so.
local M = {}

local supported = vim.fn.has("nvim-0.11") == 1

---Optional: the same as setting `vim.g.loopd`.
---@param options? loopd.Config
function M.setup(options)
  vim.g.loopd = options
end

---What `:Loopd` runs.
---@param text string
---@param modifiers? table
function M.command(text, modifiers)
  if not supported then
    vim.notify("Loopd needs Neovim 0.11 or newer.", vim.log.levels.WARN)
    return
  end
  require("loopd.async").run(require("loopd.command").run, text, modifiers or {})
end

---@param line string The command line, up to the cursor.
---@return string[]
function M.complete(line)
  return supported and require("loopd.completion").complete(line) or {}
end

---The current folder's pill. It connects to a server that is there, but starts none for an idle folder.
---@return loopd.Pill?
function M.pill()
  return supported and require("loopd.sessions").observed().pill or nil
end

---The pill as statusline text, which is empty when there is nothing to say.
---@param options? {highlight?: boolean, width?: integer}
---@return string
function M.statusline(options)
  local pill = M.pill()
  local badge = pill and pill.unseen > 0 and ("[%d new]"):format(pill.unseen) or ""
  if not pill or pill.text .. badge == "" then
    return ""
  end
  options = options or {}
  local text, look = require("loopd.text"), require("loopd.looks")[pill.state]
  local width = options.width or math.floor(vim.o.columns / 2)
  local words = text.fit(look.mark .. " " .. pill.text, width - #badge)
  local shown = text.for_statusline(vim.trim(vim.trim(words) .. " " .. badge))
  return options.highlight and ("%%#%s#%s%%*"):format(look.group, shown) or shown
end

return M
