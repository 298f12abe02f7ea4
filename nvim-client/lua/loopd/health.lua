-- `:checkhealth loopd`.
local M = {}

local PATIENCE_MILLISECONDS = 30000

local function output(...)
  local done = vim.system(require("loopd.config").program(...), { text = true }):wait(PATIENCE_MILLISECONDS)
  if vim.trim(done.stdout or "") == "" then
    require("loopd.async").fail(("`loopd %s` failed. %s"):format(table.concat({ ... }, " "), done.stderr))
  end
  return vim.trim(done.stdout)
end

local SET_UP = "`:Loopd init` leads through the steps to a first loop."
local DEMO = "`:Loopd demo` shows a loop at work, and needs no agent."

local function answer(...)
  local result = vim.json.decode(output(...))
  return result.errorCode and require("loopd.async").fail(result.message) or result
end

local function check_program()
  local version = output("--version")
  vim.health.ok(("%s at %s"):format(version, vim.fn.exepath(require("loopd.config").program()[1])))
  local status = vim.json.decode(output("server", "status", "--json"))
  if not status.running then
    vim.health.info("No server runs for this folder. Run :Loopd, then this again to check agents too.")
    vim.health.start("Your first loop")
    vim.health.info(SET_UP)
    return vim.health.info(DEMO)
  end
  vim.health.ok(("The server runs as process %d"):format(status.pid))
  local diagnosis = vim.json.decode(output("doctor", "--json"))
  if not diagnosis.checks then
    require("loopd.async").fail(diagnosis.message)
  end
  for _, check in ipairs(diagnosis.checks) do
    local report = check.passed and vim.health.ok or check.required and vim.health.error or vim.health.info
    report(("%s: %s"):format(check.name, check.detail))
  end
  vim.health.start("Your first loop")
  local set_up = answer("call", "loopd_init")
  for _, step in ipairs(set_up.steps) do
    if step.done then
      vim.health.ok(step.text)
    else
      vim.health.warn(step.text, #step.offers > 0 and SET_UP or nil)
    end
  end
  vim.health.info(set_up.firstLoop == vim.NIL and DEMO or "`:Loopd start` starts a loop.")
end

function M.check()
  vim.health.start("Loopd")
  if vim.fn.has("nvim-0.11") == 0 then
    return vim.health.error("Loopd needs Neovim 0.11 or newer.")
  end
  vim.health.ok("Neovim " .. tostring(vim.version()))
  local ok, fault = pcall(check_program)
  if not ok then
    vim.health.error(require("loopd.async").describe(fault))
  end
end

return M
