-- A session for each working directory in which Loopd was used.
local Session = require("loopd.session")
local async = require("loopd.async")

local M = {}

---@type table<string, loopd.Session>
local by_folder = {}
---@type table<loopd.Session, true>
local observed = {}

local function create(folder)
  local session = Session.new(folder)
  local pill
  session:on("changed", function()
    if not vim.deep_equal(pill, session.pill) then
      pill = session.pill
      vim.cmd("redrawstatus!")
    end
    local data = { folder = folder, connected = session.state == "ready", pill = pill }
    vim.api.nvim_exec_autocmds("User", { pattern = "LoopdChanged", modeline = false, data = data })
  end)
  session:on("loopd/inbox/message", require("loopd.inbox").announce)
  session:on("ready", function()
    require("loopd.inbox").catch_up(session)
  end)
  session:on("code_action", function(tool, args)
    require("loopd.operation").run(session, tool, { offered = args })
  end)
  require("loopd.diagnostics").follow(session)
  require("loopd.files").follow(session)
  return session
end

---@return loopd.Session
function M.current()
  local folder = vim.fn.getcwd()
  if vim.o.autochdir then
    folder = vim.fs.root(folder, ".git") or folder
  end
  by_folder[folder] = by_folder[folder] or create(folder)
  return by_folder[folder]
end

---The current session, which from now on looks for a server whenever the user comes back from a shell.
---@return loopd.Session
function M.observed()
  local session = M.current()
  if not observed[session] then
    observed[session] = true
    local probe = vim.schedule_wrap(function()
      if session == M.current() then
        async.run(session.probe, session)
      end
    end)
    vim.api.nvim_create_autocmd({ "FocusGained", "VimResume", "ShellCmdPost", "TermLeave" }, {
      group = vim.api.nvim_create_augroup("loopd.sessions", { clear = false }),
      callback = probe,
    })
    probe()
  end
  return session
end

return M
