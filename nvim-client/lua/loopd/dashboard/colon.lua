-- The dashboard's own command line.
local actions = require("loopd.dashboard.actions")
local async = require("loopd.async")
local text = require("loopd.text")

local M = {}

---Completion has no other way to know them.
---@type {dashboard: loopd.Dashboard, common: table<string, function>}
local asking

---@param line string
---@param position integer
---@return string[]
function M.complete(_, line, position)
  local dashboard, typed = asking.dashboard, line:sub(1, position)
  local name = typed:match("^(%S+) ")
  local shortcut = name and actions.shortcut(dashboard.tab, "colon", name)
  local operation = shortcut and dashboard.session.operations[shortcut.tools[1]]
  local lines = {}
  if not name then
    lines = vim.tbl_keys(asking.common)
    for _, each in ipairs(dashboard.tab.shortcuts) do
      table.insert(lines, each.colon)
    end
    table.sort(lines)
  elseif shortcut and operation then
    local main = require("loopd.arguments").main(operation, shortcut.asks or operation.binding.asks)
    local node = dashboard:offering(operation.tool)
    local property = operation.params.properties[main] or {}
    for _, value in ipairs(require("loopd.completion").values(dashboard.session, property, node and node.args or {})) do
      table.insert(lines, name .. " " .. value)
    end
  end
  return text.starting_with(lines, typed)
end

---Where bare text goes to a program, only quitting and `:Loopd` are taken for Neovim's own commands.
---@param name string
---@param tab loopd.Tab
local function is_for_neovim(name, tab)
  local command = name == "Loopd" and name or vim.fn.fullcommand(name:match("^(%a+)!?$") or "")
  return command ~= "" and (not tab.bare or vim.list_contains({ "Loopd", "qall", "wqall", "xall" }, command))
end

---@param dashboard loopd.Dashboard
---@param common table<string, function> The colon commands of every tab.
function M.prompt(dashboard, common)
  asking = { dashboard = dashboard, common = common }
  local tab, key = dashboard.tab, dashboard:row().key
  vim.keymap.set("c", "<C-n>", "<C-c>", { buffer = true })
  local entered, line = pcall(vim.fn.input, {
    prompt = tab.name .. ":",
    completion = "customlist,v:lua.require'loopd.dashboard.colon'.complete",
    cancelreturn = false,
  })
  vim.cmd.redraw()
  require("loopd.say").hint("")
  if not (entered and line) or (vim.trim(line) == "" and not tab.bare) then
    return
  elseif not dashboard:is_whole() or (key and dashboard:row().key ~= key) then
    async.quit("The selected row went away meanwhile, so nothing was done.")
  end
  local name, rest = line:match("^%s*(%S*)%s*(.*)$")
  local shortcut = actions.shortcut(tab, "colon", name)
  if shortcut then
    return actions.run(dashboard, shortcut, rest)
  elseif common[name] and rest == "" then
    return common[name](dashboard)
  end
  actions.refuse_if_foreign("colon", name)
  if is_for_neovim(name, tab) then
    require("loopd.dashboard").close()
    return vim.api.nvim_feedkeys(":" .. line .. "\r", "ni", true)
  elseif not tab.bare then
    async.quit(("There is no :%s here. Press ? for help."):format(name))
  end
  actions.run(dashboard, { tools = { tab.bare }, asks = line == "" and {} or nil, help = "" }, line)
end

return M
