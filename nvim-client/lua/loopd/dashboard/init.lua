-- The dashboard: a list of rows above a detail pane. There is one at a time.
local Detail = require("loopd.dashboard.detail")
local Pane = require("loopd.dashboard.pane")
local TABS = require("loopd.dashboard.tabs")
local async = require("loopd.async")
local frame = require("loopd.dashboard.frame")
local rows = require("loopd.dashboard.rows")

local M = {}

local LIST_OPTIONS = { wrap = false, winfixbuf = true, scrolloff = 2, winhighlight = "CursorLine:LoopdSelected" }

---@class loopd.Dashboard
---@field session loopd.Session
---@field tab loopd.Tab
---@field list loopd.Pane
---@field detail loopd.Detail
---@field help? loopd.Pane
---@field hide_finished boolean
---@field showing_log boolean
---@field selected table<loopd.Tab, string> The key of each tab's selected row.
---@field origin integer
---@field had_ruler boolean
---@field stop_listening function
local Dashboard = {}
Dashboard.__index = Dashboard

---@type loopd.Dashboard?
local current
---The last one, whose tab, selection and toggles the next one starts with.
local last = { tab = TABS[2], selected = {}, hide_finished = false, showing_log = false }

---@return loopd.Row
function Dashboard:row()
  return self.list.rows[vim.api.nvim_win_get_cursor(self.list.window)[1]] or rows.of()
end

---The selected node and those above it, nearest first.
---@return loopd.Node[]
function Dashboard:lineage()
  local node = self:row().node
  local nodes, id = { node }, node and node.id
  while id do
    local parent
    for _, name in ipairs(self.tab.cards) do
      local found = self.session.cards[name] and self.session.cards[name].by_id[id]
      nodes[#nodes + 1], parent = found, found and found.parent or parent
    end
    id = parent
  end
  return nodes
end

---@param tool string
---@return loopd.Node?
function Dashboard:offering(tool)
  return vim.iter(self:lineage()):find(function(node)
    return vim.list_contains(node.actions, tool)
  end)
end

---Selects the row at `line`, or the nearest that can be selected, looking in `direction` first.
---@param line integer
---@param direction 1|-1
function Dashboard:select(line, direction)
  local shown = self.list.rows
  line = math.max(math.min(line, #shown), 1)
  for _, step in ipairs({ direction, -direction }) do
    local at = line
    while shown[at] and not shown[at].key do
      at = at + step
    end
    if shown[at] then
      line = at
      break
    end
  end
  vim.api.nvim_win_set_cursor(self.list.window, { shown[line].key and line or 1, 0 })
  local row = self:row()
  self.selected[self.tab] = row.key or self.selected[self.tab]
  vim.wo[self.list.window][0].cursorline = row.key ~= nil
  if self.showing_log and self.tab.log then
    self.detail:follow(self.session, self.tab.log, self:offering(self.tab.log))
  else
    self.detail:describe(row.node, row.node ~= nil and not vim.endswith(row.line, row.node.description))
  end
end

---The selection stays on its row, and that row where it is on the screen.
function Dashboard:draw()
  local list, detail = frame.panes(self.session, self.tab, self.showing_log and self.tab.log ~= nil)
  self.list:place(list)
  self.detail.pane:place(detail)
  if self.help then
    self.help:place(frame.help(self.tab))
  end
  local view = vim.api.nvim_win_call(self.list.window, vim.fn.winsaveview)
  self.list:show(rows.build(self.session, self.tab, list.width, self.hide_finished))
  local line = view.lnum
  for number, row in ipairs(self.list.rows) do
    line = row.key and row.key == self.selected[self.tab] and number or line
  end
  local top = math.min(view.topline + line - view.lnum, #self.list.rows - list.height + 1)
  vim.api.nvim_win_call(self.list.window, function()
    vim.fn.winrestview({ topline = view.topline == 1 and 1 or math.max(top, 1) })
  end)
  self:select(line, 1)
end

---@param tab loopd.Tab
function Dashboard:switch(tab)
  self.tab = tab
  vim.api.nvim_win_set_cursor(self.list.window, { 1, 0 })
  self:draw()
end

---@param self loopd.Dashboard
local function watch(self)
  local group = vim.api.nvim_create_augroup("loopd.dashboard", {})
  local function on(event, options, action)
    options.group = group
    options.callback = function()
      async.run(action, self)
    end
    vim.api.nvim_create_autocmd(event, options)
  end
  local function close_if(holds)
    return vim.schedule_wrap(function()
      if current == self and holds() then
        M.close()
      end
    end)
  end
  local line = 1
  on("CursorMoved", { buffer = self.list.buffer }, function()
    local now = vim.api.nvim_win_get_cursor(self.list.window)[1]
    self:select(now, now < line and -1 or 1)
    line = vim.api.nvim_win_get_cursor(self.list.window)[1]
  end)
  on("VimResized", {}, self.draw)
  -- A picker is a floating window too, and leaves the dashboard open.
  on(
    { "WinEnter", "WinClosed" },
    {},
    close_if(function()
      return not self:is_whole() or vim.api.nvim_win_get_config(0).relative == ""
    end)
  )
  self.stop_listening = self.session:on("changed", function()
    if current == self and self:is_whole() then
      self:draw()
    end
  end)
end

---@return boolean
function Dashboard:is_whole()
  return vim.api.nvim_win_is_valid(self.list.window) and vim.api.nvim_win_is_valid(self.detail.pane.window)
end

---@param session loopd.Session
---@param name? string A tab's.
function M.open(session, name)
  require("loopd.config").program()
  if vim.fn.getcmdwintype() ~= "" then
    async.fail("Close the command-line window first.")
  end
  M.close()
  local tab = vim.iter(TABS):find(function(each)
    return each.name == name
  end) or last.tab
  local list, detail = frame.panes(session, tab, false)
  local self = setmetatable({
    session = session,
    tab = tab,
    selected = last.selected,
    hide_finished = last.hide_finished,
    showing_log = last.showing_log,
    origin = vim.api.nvim_get_current_win(),
    had_ruler = vim.o.ruler,
    list = Pane.open(list, LIST_OPTIONS, "loopd-dashboard"),
    detail = Detail.open(detail),
  }, Dashboard)
  local is_first = last.session == nil
  current, last = self, self
  vim.o.ruler = false -- a floating window's ruler is drawn over our hints
  vim.api.nvim_set_current_win(self.list.window)
  vim.cmd.stopinsert()
  require("loopd.dashboard.keys").bind(self)
  watch(self)
  self:draw()
  local connected, fault = pcall(session.connect, session)
  if not connected then
    M.close()
    vim.cmd.redraw()
    error(fault, 0)
  elseif is_first and not name and current == self and session.pill and session.pill.unseen > 0 then
    self:switch(TABS[1])
  end
end

---@return fun()? reopen Nothing if it wasn't open.
function M.close()
  local self = current
  if not self then
    return nil
  end
  current, vim.o.ruler = nil, self.had_ruler
  self.stop_listening()
  vim.api.nvim_clear_autocmds({ group = "loopd.dashboard" })
  local had_focus = vim.api.nvim_win_get_config(0).relative ~= ""
  for _, pane in ipairs({ self.list, self.detail.pane, self.help }) do
    pane:close()
  end
  if had_focus and vim.api.nvim_win_is_valid(self.origin) then
    vim.api.nvim_set_current_win(self.origin)
  end
  return function()
    async.run(M.open, self.session)
  end
end

return M
