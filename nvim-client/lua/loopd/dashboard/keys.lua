-- The keys and colon commands that every tab has, and the help page.
local Pane = require("loopd.dashboard.pane")
local TABS = require("loopd.dashboard.tabs")
local actions = require("loopd.dashboard.actions")
local async = require("loopd.async")
local frame = require("loopd.dashboard.frame")
local rows = require("loopd.dashboard.rows")
local say = require("loopd.say")
local windows = require("loopd.windows")

local M = {}

---@class loopd.CommonKey
---@field keys table<string, fun(dashboard: loopd.Dashboard)>
---@field shown string
---@field colon? string It does what the first key shown does.
---@field help string

---@type loopd.CommonKey[]
local COMMON

local function step(direction)
  return function(dashboard)
    dashboard:select(vim.fn.line(".") + direction * vim.v.count1, direction)
  end
end

local function jump(line, direction)
  return function(dashboard)
    dashboard:select(line, direction)
  end
end

local function turn(by, wraps)
  return function(dashboard)
    for place, tab in ipairs(TABS) do
      if tab == dashboard.tab then
        return dashboard:switch(TABS[wraps and (place + by - 1) % #TABS + 1 or place + by] or tab)
      end
    end
  end
end

local function open_in(layout)
  return function(dashboard)
    actions.open(dashboard, layout)
  end
end

local function scroll(down)
  return function(dashboard)
    dashboard.detail:scroll(down)
  end
end

local function toggle_finished(dashboard)
  dashboard.hide_finished = not dashboard.hide_finished
  dashboard:draw()
end

local function toggle_log(dashboard)
  if not dashboard.tab.log then
    async.quit("L works on the Loops and Goals tabs. Press o to open a row.")
  end
  dashboard.showing_log = not dashboard.showing_log
  dashboard:draw()
end

local function close()
  require("loopd.dashboard").close()
end

local function command_line(dashboard)
  local common = {}
  for _, entry in ipairs(COMMON) do
    if entry.colon then
      common[entry.colon] = entry.keys[entry.shown:match("%S+")]
    end
  end
  require("loopd.dashboard.colon").prompt(dashboard, common)
end

local function help_row(key, entry)
  local colon = entry.colon and (":%s %s"):format(entry.colon, entry.usage or "") or ""
  return rows.of(
    { (" %-10s"):format(key or ""), "LoopdKey" },
    { ("%-32s"):format(colon), "LoopdMuted" },
    { entry.help }
  )
end

---@param dashboard loopd.Dashboard
local function help(dashboard)
  if dashboard.help then
    vim.api.nvim_set_current_win(dashboard.list.window)
    return dashboard.help:close()
  end
  local content = {}
  for _, shortcut in ipairs(dashboard.tab.shortcuts) do
    table.insert(content, help_row(shortcut.key, shortcut))
  end
  vim.list_extend(content, { rows.of(), rows.of({ " On every tab", "LoopdHeading" }) })
  for _, entry in ipairs(COMMON) do
    table.insert(content, help_row(entry.shown, entry))
  end
  local pane = Pane.open(frame.help(dashboard.tab), { wrap = false, winfixbuf = true, scrolloff = 0 }, "loopd-help")
  pane:show(content)
  dashboard.help = pane
  windows.when_gone(pane.buffer, function()
    dashboard.help = nil
  end)
  vim.api.nvim_set_current_win(pane.window)
  vim.keymap.set("n", "j", "Lj", { buffer = pane.buffer })
  vim.keymap.set("n", "k", "Hk", { buffer = pane.buffer })
  local function back()
    help(dashboard)
  end
  windows.map(pane.buffer, "n", {
    ["?"] = back,
    q = back,
    ["<Esc>"] = back,
    [":"] = function()
      command_line(dashboard)
    end,
  })
end

-- stylua: ignore
COMMON = {
  { shown = "j k", keys = { j = step(1), k = step(-1) }, help = "Next or previous row" },
  { shown = "g G", keys = { g = jump(1, 1), G = jump(math.huge, -1) }, help = "First or last row" },
  { shown = "h l <Tab>", keys = { h = turn(-1), l = turn(1), ["<Tab>"] = turn(1, true), ["<S-Tab>"] = turn(-1, true) }, help = "Tab to the left, right or next" },
  { shown = "o <CR>", colon = "open", keys = { o = open_in(nil), ["<CR>"] = open_in(nil) }, help = "Open the row" },
  { shown = "s v", keys = { s = open_in("split"), v = open_in("vsplit") }, help = "Open it in a split" },
  { shown = "a", keys = { a = actions.menu }, help = "All that the row offers" },
  { shown = "c", keys = { c = toggle_finished }, help = "Show or hide completed rows" },
  { shown = "L", colon = "logs", keys = { L = toggle_log }, help = "Show or hide the live transcript" },
  { shown = "J K", keys = { J = scroll(true), K = scroll(false) }, help = "Scroll the lower pane" },
  { shown = ": <C-n>", keys = { [":"] = command_line, ["<C-n>"] = function() end }, help = "Enter or leave the command line" },
  { shown = "?", colon = "help", keys = { ["?"] = help }, help = "Show or hide this page" },
  { shown = "q <Esc>", colon = "q", keys = { q = close, ["<Esc>"] = close }, help = "Close; the work goes on" },
}

---@param dashboard loopd.Dashboard
function M.bind(dashboard)
  local keys = {}
  for _, tab in ipairs(TABS) do
    for _, shortcut in ipairs(tab.shortcuts) do
      local key = shortcut.key
      if key then
        keys[key] = function()
          local own = actions.shortcut(dashboard.tab, "key", key)
          if not own then
            return actions.refuse_if_foreign("key", key)
          end
          actions.run(dashboard, own, "")
        end
      end
    end
  end
  for _, entry in ipairs(COMMON) do
    for key, action in pairs(entry.keys) do
      keys[key] = function()
        say.hint("")
        action(dashboard)
      end
    end
  end
  windows.map(dashboard.list.buffer, "n", keys)
end

return M
