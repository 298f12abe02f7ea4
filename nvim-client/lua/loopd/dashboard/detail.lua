-- The pane below the list: the selected row in full, or its live transcript.
local Pane = require("loopd.dashboard.pane")
local async = require("loopd.async")
local documents = require("loopd.document")
local rows = require("loopd.dashboard.rows")
local text = require("loopd.text")
local windows = require("loopd.windows")

local OPTIONS = vim.tbl_extend(
  "force",
  documents.PROSE,
  { smoothscroll = true, scrolloff = 0, statuscolumn = " ", fillchars = "eob: ,lastline:." }
)

---@class loopd.Detail
---@field pane loopd.Pane
---@field package subject? string What is shown, so that scrolling survives an update.
local Detail = {}
Detail.__index = Detail

---@param placement vim.api.keyset.win_config
---@return loopd.Detail
function Detail.open(placement)
  local pane = Pane.open(placement, OPTIONS, "loopd-detail")
  vim.bo[pane.buffer].bufhidden = "hide"
  return setmetatable({ pane = pane }, Detail)
end

---@package
function Detail:display(buffer)
  if vim.api.nvim_win_get_buf(self.pane.window) ~= buffer then
    vim.api.nvim_win_set_buf(self.pane.window, buffer)
    windows.set_options(self.pane.window, OPTIONS)
  end
end

---@package
---@param subject string
---@param content loopd.Row[]
function Detail:write(subject, content)
  self:display(self.pane.buffer)
  self.pane:show(content)
  if subject ~= self.subject then
    self.subject = subject
    vim.api.nvim_win_call(self.pane.window, function()
      vim.fn.winrestview({ lnum = 1, col = 0, topline = 1, skipcol = 0 })
    end)
  end
end

---@param node? loopd.Node
---@param is_cut boolean The list has no room for all of its description.
function Detail:describe(node, is_cut)
  local content = {}
  if node then
    local tooltip = vim.trim(node.tooltip)
    if not tooltip:find(node.label:gsub("…$", ""), 1, true) then
      table.insert(content, rows.of({ text.one_line(node.label) }))
    end
    if is_cut and node.description ~= "" then
      table.insert(content, rows.of({ text.one_line(node.description), "LoopdMuted" }))
    end
    for _, line in ipairs(tooltip == "" and {} or text.lines(tooltip)) do
      local name = line:match("^%u[%l ]+: ") or ""
      table.insert(content, rows.of({ name, "LoopdMuted" }, { line:sub(#name + 1) }))
    end
  end
  self:write(node and node.id or "", content)
end

---@param session loopd.Session
---@param tool string
---@param node? loopd.Node The row that offers the transcript.
function Detail:follow(session, tool, node)
  -- A task that runs again has another transcript.
  local subject = node and ("log %s %s"):format(node.id, node.state) or "log"
  if subject == self.subject then
    return
  end
  self:write(subject, node and {} or { rows.of({ "This row has no transcript.", "LoopdMuted" }) })
  if not node then
    return
  end
  async.run(function()
    local result = session:call(tool, require("loopd.operation").accepted(session.operations[tool], node.args))
    if subject ~= self.subject or not vim.api.nvim_win_is_valid(self.pane.window) then
      return
    elseif result.ok then
      self:display(documents.buffer(session, result.document))
      documents.scroll_to_end(self.pane.window)
    else
      self:write(subject, { rows.of({ text.one_line(result.message), "LoopdMuted" }) })
    end
  end)
end

---@param down boolean
function Detail:scroll(down)
  vim.api.nvim_win_call(self.pane.window, function()
    vim.cmd("silent! normal! " .. vim.keycode(down and "<C-d>" or "<C-u>"))
  end)
end

return Detail
