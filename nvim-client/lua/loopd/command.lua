-- `:Loopd`.
local arguments = require("loopd.arguments")
local async = require("loopd.async")
local operations = require("loopd.operation")
local sessions = require("loopd.sessions")

local M = {}

---@return loopd.Layout?
local function layout_of(modifiers)
  if (modifiers.tab or -1) >= 0 then
    return "tab"
  elseif modifiers.vertical then
    return "vsplit"
  end
  return (modifiers.horizontal or (modifiers.split or "") ~= "") and "split" or nil
end

---@param session loopd.Session
---@param name string
---@return loopd.Operation
local function named(session, name)
  local names = vim.list_slice(require("loopd.completion").OWN)
  for _, operation in pairs(operations.all(session)) do
    if operation.binding.command == name then
      return operation
    end
    table.insert(names, operation.binding.command)
  end
  local nearest = vim.fn.matchfuzzy(names, name)[1]
  local advice = nearest and ("Did you mean `%s`?"):format(nearest) or "See :help loopd-subcommands."
  return async.fail(("There is no subcommand `%s`. %s"):format(name, advice))
end

---@param line string What follows `:Loopd`.
---@param modifiers table
function M.run(line, modifiers)
  local name, rest = vim.trim(line):match("^(%S*)%s*(.*)$")
  local session = sessions.current()
  if name == "" or vim.list_contains(require("loopd.completion").OWN, name) then
    return require("loopd.dashboard").open(session, name ~= "" and name or nil)
  end
  local operation = named(session, name)
  local typed, id = arguments.parse(operation, operation.binding.asks, rest)
  if id and not operation.binding.target then
    async.fail(("`%s` takes no text, but was given `%s`."):format(name, id))
  end
  operations.run(session, operation.tool, {
    offered = operation.binding.target and require("loopd.targets").pick(session, operation, typed, id) or nil,
    typed = typed,
    layout = layout_of(modifiers),
  })
end

return M
