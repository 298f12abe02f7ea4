-- Running operations on the selected row.
local TABS = require("loopd.dashboard.tabs")
local arguments = require("loopd.arguments")
local async = require("loopd.async")
local operations = require("loopd.operation")
local prompts = require("loopd.prompts")
local text = require("loopd.text")

local M = {}

---@param dashboard loopd.Dashboard
---@return string[]
local function card_actions(dashboard)
  local tools = {}
  for _, name in ipairs(dashboard.tab.cards) do
    vim.list_extend(tools, dashboard.session.cards[name] and dashboard.session.cards[name].actions or {})
  end
  return tools
end

---@param tab loopd.Tab
---@param field "key"|"colon"
---@param name string
---@return loopd.Shortcut?
function M.shortcut(tab, field, name)
  return vim.iter(tab.shortcuts):find(function(shortcut)
    return shortcut[field] == name
  end)
end

---Ends the task with a hint if the key or colon command belongs to other tabs.
---@param field "key"|"colon"
---@param name string
function M.refuse_if_foreign(field, name)
  local homes = {}
  for _, tab in ipairs(TABS) do
    homes[#homes + 1] = M.shortcut(tab, field, name) and tab.title or nil
  end
  if #homes > 0 then
    local where = table.concat(homes, " and ") .. (#homes > 1 and " tabs" or " tab")
    async.quit(("%s%s works on the %s."):format(field == "colon" and ":" or "", name, where))
  end
end

---@param dashboard loopd.Dashboard
---@param shortcut loopd.Shortcut
---@param typed string What followed a colon command.
function M.run(dashboard, shortcut, typed)
  local session = dashboard.session
  local title = operations.find(session, shortcut.tools[#shortcut.tools]).title
  for _, tool in ipairs(shortcut.tools) do
    local node = dashboard:offering(tool)
    if node or shortcut.anywhere or vim.list_contains(card_actions(dashboard), tool) then
      local operation = operations.find(session, tool)
      local args, stray = arguments.parse(operation, shortcut.asks or operation.binding.asks, typed, true)
      if stray then
        async.quit((":%s takes no text."):format(shortcut.colon))
      end
      return operations.run(session, tool, { offered = node and node.args, typed = args, asks = shortcut.asks })
    end
  end
  local node = dashboard:row().node
  local state = node and node.state ~= "info" and (" while it is %s"):format(node.state) or ""
  async.quit(
    ("“%s” %s."):format(title, node and "doesn't apply to this row" .. state or "needs a row, and there is none")
  )
end

---Every operation that the selected row, the rows above it and the tab offer.
---@param dashboard loopd.Dashboard
function M.menu(dashboard)
  local known, tools = operations.all(dashboard.session), {}
  for _, source in ipairs(vim.list_extend(dashboard:lineage(), { { actions = card_actions(dashboard) } })) do
    for _, tool in ipairs(source.actions) do
      tools[#tools + 1] = known[tool] and not vim.list_contains(tools, tool) and tool or nil
    end
  end
  local node = dashboard:row().node
  -- The rows may change while the menu is open.
  local offered = vim.tbl_map(function(tool)
    return { tool = tool, node = dashboard:offering(tool) }
  end, tools)
  local chosen = prompts.select(node and text.fit(node.label, 60) or dashboard.tab.title, offered, function(each)
    return known[each.tool].title
  end)
  operations.run(dashboard.session, chosen.tool, { offered = chosen.node and chosen.node.args })
end

---@param dashboard loopd.Dashboard
---@param layout? loopd.Layout
function M.open(dashboard, layout)
  local node = dashboard:row().node
  if dashboard.session.state ~= "ready" then
    dashboard.session:connect()
  elseif node and node.open then
    operations.run(dashboard.session, node.open, { offered = node.args, layout = layout })
  else
    M.menu(dashboard)
  end
end

return M
