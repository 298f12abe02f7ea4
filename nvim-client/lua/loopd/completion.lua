-- Completion for `:Loopd`. It never starts a server: names and flags are generated from the registry.
local SUBCOMMANDS = require("loopd.subcommands")
local arguments = require("loopd.arguments")
local text = require("loopd.text")

local M = {}

---The subcommands that are not operations.
M.OWN = { "loops", "goals", "commands", "inbox" }

local PATIENCE_MILLISECONDS = 2000

---The values that the server suggests for an argument.
---@param session loopd.Session
---@param property table
---@param args loopd.Args
---@return string[]
function M.values(session, property, args)
  if property.type == "boolean" then
    return { "true", "false" }
  elseif not (property["x-choices"] and session.link) then
    return property.enum or {}
  end
  local choices
  session.link:request(
    "list_choices",
    { source = property["x-choices"], args = next(args) and args or nil },
    function(result)
      choices = result.options or {}
    end
  )
  vim.wait(PATIENCE_MILLISECONDS, function()
    return choices ~= nil
  end, 10)
  return vim
    .iter(choices or {})
    :map(function(option)
      return option.value or (property["x-choices"] == "agents" and option.label or nil)
    end)
    :totable()
end

---@param session loopd.Session
---@param operation loopd.Operation
---@param previous string? The word before, unless that is the subcommand.
local function live(session, operation, previous)
  local main = arguments.main(operation, operation.binding.asks)
  local argument = not previous and main or nil
  for name in pairs(operation.params.properties) do
    argument = arguments.flag(name) == previous and name or argument
  end
  local values = argument and M.values(session, operation.params.properties[argument], {}) or {}
  if operation.binding.target and #values == 0 and (argument or not previous) then
    for _, target in ipairs(require("loopd.targets").candidates(session, operation)) do
      values[#values + 1] = argument and target.args[argument] or (not argument and target.id or nil)
    end
  end
  return values
end

---@param line string
---@return string[]
function M.complete(line)
  local words = vim.split(line:match("Loo%a*%s+(.*)$") or "", "%s+")
  local start, subcommand = words[#words], SUBCOMMANDS[words[1]]
  local names = {}
  if #words == 1 then
    names = vim.list_extend(vim.tbl_keys(SUBCOMMANDS), M.OWN)
    table.sort(names)
  elseif subcommand then
    local session = require("loopd.sessions").current()
    local operation = session.operations[subcommand.tool]
    if operation and not vim.startswith(start, "-") then
      names = live(session, operation, #words > 2 and words[#words - 1] or nil)
    end
    names = #names > 0 and names or vim.split(subcommand.flags, " ", { trimempty = true })
  end
  return text.starting_with(names, start)
end

return M
