-- Messages. Only the answer to something that the user just did may stop at a hit-enter prompt.
local text = require("loopd.text")

local M = {}

local PREFIX = "Loopd: "

local function notify_is_builtin()
  return debug.getinfo(vim.notify, "S").source:find("vim/_[%w/]*editor") ~= nil
end

local function room()
  return math.max(vim.v.echospace, vim.o.columns - 30) -- with 'cmdheight' 0, v:echospace is no use
end

---A line that passes, and is not kept.
---@param message string
function M.hint(message)
  if vim.fn.mode() ~= "c" then
    vim.api.nvim_echo({ { text.fit(text.one_line(message), room()) } }, false, {})
  end
end

---@param message string
---@param level integer
local function in_full(message, level)
  if notify_is_builtin() then
    -- The builtin vim.notify raises an error as an exception when it is called from a command.
    local group = level == vim.log.levels.ERROR and "ErrorMsg" or "WarningMsg"
    vim.api.nvim_echo({ { PREFIX .. message, group } }, true, {})
  else
    vim.notify(message, level, { title = "Loopd" })
  end
end

---@param message string
function M.error(message)
  in_full(message, vim.log.levels.ERROR)
end

---@param message string
function M.warn(message)
  in_full(message, vim.log.levels.WARN)
end

---Something that the user didn't ask for just now.
---@param message string
---@param level integer
---@param advice? string What to type next; it is never cut off.
function M.news(message, level, advice)
  if notify_is_builtin() and vim.fn.mode() == "c" then
    local later = vim.schedule_wrap(function()
      M.news(message, level, advice)
    end)
    vim.api.nvim_create_autocmd("CmdlineLeave", { once = true, callback = later })
    return -- it would wipe out a prompt
  end
  advice = advice and (" (%s)"):format(advice) or ""
  if notify_is_builtin() then
    message = text.fit(PREFIX .. text.one_line(message), room() - text.width(advice))
    level = math.min(level, vim.log.levels.WARN)
    vim.cmd.redraw() -- or two messages in a row would make a prompt
  end
  vim.notify(message .. advice, level, { title = "Loopd" })
end

---Shows `message` if `work` takes a while.
---@param message string
---@param work function
---@return any
function M.while_busy(message, work)
  local busy, shown = true, false
  vim.defer_fn(function()
    shown = busy
    if shown then
      M.hint(message .. "…")
    end
  end, 300)
  local ok, result = pcall(work)
  busy = false
  if shown then
    M.hint("")
  end
  if not ok then
    error(result, 0)
  end
  return result
end

return M
