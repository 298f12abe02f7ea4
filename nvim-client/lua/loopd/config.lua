local async = require("loopd.async")

---@alias loopd.Layout "tab"|"split"|"vsplit"

---@class loopd.Config
---@field cmd? string|string[] How to run `loopd`.
---@field terminal? loopd.Layout Where terminals open.

local M = {}

local function is_command(value)
  if type(value) ~= "table" then
    return type(value) == "string"
  end
  return vim.islist(value)
    and #value > 0
    and vim.iter(value):all(function(word)
      return type(word) == "string"
    end)
end

local function is_layout(value)
  return value == "tab" or value == "split" or value == "vsplit"
end

local SETTINGS = {
  cmd = { valid = is_command, wanted = "a program, or a list of a program and its arguments" },
  terminal = { valid = is_layout, wanted = '"tab", "split" or "vsplit"' },
}

---@return {cmd: string[], terminal: loopd.Layout}
function M.get()
  local given = vim.g.loopd or {}
  if type(given) ~= "table" then
    async.fail("vim.g.loopd must be a table. See :help loopd-config.")
  end
  for name, value in pairs(given) do
    if not SETTINGS[name] then
      async.fail(("There is no setting `%s`. The settings are `cmd` and `terminal`."):format(name))
    elseif not SETTINGS[name].valid(value) then
      async.fail(("The setting `%s` must be %s."):format(name, SETTINGS[name].wanted))
    end
  end
  local cmd = type(given.cmd) == "table" and given.cmd or { given.cmd or "loopd" }
  cmd[1] = cmd[1]:gsub("^~/", vim.fs.normalize("~") .. "/")
  return { cmd = cmd, terminal = given.terminal or "tab" }
end

---The command line that runs `loopd` with these arguments.
---@param ... string
---@return string[]
function M.program(...)
  local cmd = M.get().cmd
  if vim.fn.executable(cmd[1]) == 0 then
    async.fail(("`%s` was not found. Run `uv tool install .` in a checkout of Loopd."):format(cmd[1]))
  end
  return vim.list_extend(cmd, { ... })
end

return M
