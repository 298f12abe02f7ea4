-- Coroutines, so that a dialogue with the user and the server reads from top to bottom.
local say = require("loopd.say")

local M = {}

local function resume(thread, ...)
  local ok, fault = coroutine.resume(thread, ...)
  if not ok and (type(fault) ~= "table" or fault.message) then
    say.error(M.describe(fault))
  end
end

---@param fault any What was thrown.
---@return string
function M.describe(fault)
  return type(fault) == "table" and fault.message or "Unexpected fault: " .. tostring(fault):match("[^\n]*")
end

---Runs a task. Whatever it throws becomes one message.
---@param task function
function M.run(task, ...)
  resume(coroutine.create(task), ...)
end

---Waits, inside a task, until `start` has called back.
---@param start fun(done: fun(value: any))
---@return any
function M.wait(start)
  local thread, waiting, finished, result = coroutine.running(), false, false, nil
  start(function(value)
    if not finished then
      finished, result = true, value
      if waiting then
        resume(thread)
      end
    end
  end)
  if not finished then
    waiting = true
    coroutine.yield()
  end
  return result
end

---@param milliseconds integer
function M.sleep(milliseconds)
  M.wait(function(done)
    vim.defer_fn(done, milliseconds)
  end)
end

---Ends the task with an error message.
---@param message string
---@return any # Never.
function M.fail(message)
  error({ message = message })
end

---Ends the task, with a passing hint if one is given.
---@param hint? string
function M.quit(hint)
  if hint then
    say.hint(hint)
  end
  error({})
end

return M
