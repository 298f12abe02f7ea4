-- A floating window that shows rows. Only the lines that changed are written, and only those on screen are coloured.
local windows = require("loopd.windows")

local namespace = vim.api.nvim_create_namespace("loopd.dashboard")

---@class loopd.Pane
---@field buffer integer
---@field window integer
---@field rows loopd.Row[]
---@field package placement? vim.api.keyset.win_config
local Pane = {}
Pane.__index = Pane

---@type table<integer, loopd.Pane>
local by_buffer = {}

vim.api.nvim_set_decoration_provider(namespace, {
  on_win = function(_, _, buffer)
    return by_buffer[buffer] ~= nil
  end,
  on_line = function(_, _, buffer, line)
    local row = by_buffer[buffer].rows[line + 1]
    for _, span in ipairs(row and row.spans or {}) do
      local mark = { end_col = span[2], hl_group = span[3], ephemeral = true, strict = false }
      vim.api.nvim_buf_set_extmark(buffer, namespace, line, span[1], mark)
    end
  end,
})

---@param placement vim.api.keyset.win_config
---@param options table<string, any> The window's.
---@param filetype string
---@return loopd.Pane
function Pane.open(placement, options, filetype)
  local buffer = windows.buffer()
  local self = setmetatable({ buffer = buffer, rows = {} }, Pane)
  self.window = vim.api.nvim_open_win(buffer, false, vim.tbl_extend("force", placement, { style = "minimal" }))
  windows.set_options(self.window, { winbar = "" }, options)
  vim.bo[buffer].filetype = filetype
  by_buffer[buffer] = self
  windows.when_gone(buffer, function()
    by_buffer[buffer] = nil
  end)
  return self
end

---@param placement vim.api.keyset.win_config
function Pane:place(placement)
  if not vim.deep_equal(placement, self.placement) then
    self.placement = placement
    vim.api.nvim_win_set_config(self.window, placement)
  end
end

---@param rows loopd.Row[]
function Pane:show(rows)
  local old, first, kept = self.rows, 1, 0
  while old[first] and rows[first] and old[first].line == rows[first].line do
    first = first + 1
  end
  while kept <= math.min(#old, #rows) - first and old[#old - kept].line == rows[#rows - kept].line do
    kept = kept + 1
  end
  self.rows = rows
  if first <= math.max(#old, #rows) then
    local lines = {}
    for index = first, #rows - kept do
      lines[#lines + 1] = rows[index].line
    end
    windows.set_lines(self.buffer, first - 1, -1 - kept, lines)
  end
end

function Pane:close()
  if vim.api.nvim_win_is_valid(self.window) then
    vim.api.nvim_win_close(self.window, true)
  end
  windows.wipe(self.buffer)
end

return Pane
