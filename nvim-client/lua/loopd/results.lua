-- What to do with each kind of result that a binding names.
local say = require("loopd.say")
local windows = require("loopd.windows")

local M = {}

---@type table<string, fun(session: loopd.Session, result: table, layout?: loopd.Layout, args: loopd.Args)>
M.presenters = {
  message = function(_, result)
    say.hint(result.message or "")
  end,
  document = function(session, result, layout)
    require("loopd.document").open(session, result.document, layout)
  end,
  diff = function(session, result, _, args)
    require("loopd.diff").open(session, result, args.loop_id or args.subject)
  end,
  terminal = function(session, result, layout)
    require("loopd.terminal").open(session, result.command, layout)
  end,
  chat = function(session, result, layout)
    require("loopd.chat").open(session, result, layout)
  end,
  folder = function(_, result)
    windows.leave_dashboard()
    vim.cmd.tabnew()
    vim.cmd.tcd(vim.fn.fnameescape(result.folder))
    vim.cmd("silent edit .")
  end,
  location = function(_, result)
    windows.leave_dashboard()
    local buffer = vim.fn.bufadd(result.path)
    vim.bo[buffer].buflisted = true
    if vim.bo.buftype ~= "" or vim.wo.winfixbuf then
      windows.split("split")
    end
    vim.cmd("silent hide buffer " .. buffer)
    vim.fn.cursor(result.line or 1, 1)
    vim.cmd("normal! ^zv")
    say.hint("Use a code action (gra) to decide on it.")
  end,
}

---@param session loopd.Session
---@param kind string
---@param result table
---@param layout? loopd.Layout
---@param args loopd.Args What the operation was called with.
function M.show(session, kind, result, layout, args)
  (M.presenters[kind] or M.presenters.message)(session, result, layout, args)
  if result.warnings and #result.warnings > 0 then
    say.warn(table.concat(result.warnings, "\n"))
  end
end

return M
