-- Which row an operation is for, when none is selected.
local async = require("loopd.async")
local operations = require("loopd.operation")
local prompts = require("loopd.prompts")

local M = {}

---@class loopd.Target
---@field id string What the user calls it: the id of its finding, task, loop, goal or command.
---@field node loopd.Node
---@field args loopd.Args

---The rows that offer it, from its own card first. Rows that would give the same arguments count once.
---@param session loopd.Session
---@param operation loopd.Operation
---@return loopd.Target[]
function M.candidates(session, operation)
  local found, seen = {}, {}
  for _, name in ipairs({ operation.binding.target, unpack(vim.tbl_keys(session.cards)) }) do
    for _, node in ipairs(session.cards[name] and session.cards[name].nodes or {}) do
      if vim.list_contains(node.actions, operation.tool) then
        local args = operations.accepted(operation, node.args)
        local values = vim.tbl_map(tostring, vim.tbl_values(args))
        table.sort(values)
        local key = table.concat(values, "\n")
        if not seen[key] then
          seen[key] = true
          local id = args.finding_id or args.task_id or args.subject or node.parent or node.id
          table.insert(found, { id = id, node = node, args = args })
        end
      end
    end
  end
  return found
end

---@param session loopd.Session
---@param operation loopd.Operation
---@param typed loopd.Args
---@param id? string
---@return loopd.Args
function M.pick(session, operation, typed, id)
  local targets = vim.tbl_filter(function(target)
    return (id == nil or target.id == id)
      and vim.iter(pairs(typed)):all(function(name, value)
        local is_id = name:match("_id$") and name ~= operation.binding.asks[1]
        return target.args[name] == value or (target.args[name] == nil and not is_id)
      end)
  end, M.candidates(session, operation))
  if #targets == 0 then
    async.fail(
      ("“%s” doesn't apply to %s now."):format(operation.title, id or next(typed) and "that" or "anything")
    )
  end
  local target = #targets == 1 and targets[1]
    or prompts.select(operation.title, targets, function(each)
      return prompts.labelled(each.node)
    end)
  return target.node.args
end

return M
