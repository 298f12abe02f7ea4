-- A command in a terminal buffer. Closing the buffer only detaches.
local Stream = require("loopd.stream")
local config = require("loopd.config")
local say = require("loopd.say")
local windows = require("loopd.windows")

local M = {}

local INPUT_BYTES = 2 ^ 16

---@type table<string, integer>
local buffers = {}

local function key_of(session, command)
  return session.folder .. "\n" .. command.id
end

---A function that sends keys. A paste arrives in many pieces, so they are gathered first.
---@param session loopd.Session
---@param id string
---@return fun(keys: string)
local function keyboard(session, id)
  local gathered = {}
  local function flush()
    local keys = table.concat(gathered)
    gathered = {}
    if not session.link then
      return say.hint("Loopd is not connected, so those keys were not sent.")
    end
    for start = 1, #keys, INPUT_BYTES do
      local data = vim.base64.encode(keys:sub(start, start + INPUT_BYTES - 1))
      session.link:notify("loopd/command/input", { command_id = id, data = data })
    end
  end
  return function(keys)
    table.insert(gathered, keys)
    if #gathered == 1 then
      vim.schedule(flush)
    end
  end
end

---Keeps the command's terminal as large as Neovim's own, which fits the buffer's largest window.
---@param session loopd.Session
---@return fun() stop
local function keep_sized(session, id, buffer)
  local last
  local function resize()
    local size = { command_id = id, cols = 0, rows = 0 }
    for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
      local info = vim.fn.getwininfo(window)[1]
      size.cols, size.rows = math.max(size.cols, info.width - info.textoff), math.max(size.rows, info.height)
    end
    if size.cols > 0 and size.rows > 0 and not vim.deep_equal(size, last) then
      last = size
      session:tell("loopd_command_resize", size)
    end
  end
  resize()
  local group = vim.api.nvim_create_augroup("loopd.terminal." .. buffer, {})
  vim.api.nvim_create_autocmd({ "WinResized", "VimResized", "TabEnter" }, { group = group, callback = resize })
  vim.api.nvim_create_autocmd("TermEnter", {
    group = group,
    buffer = buffer,
    callback = function()
      last = nil -- another viewer may have resized it meanwhile
      resize()
    end,
  })
  return function()
    vim.api.nvim_clear_autocmds({ group = group })
  end
end

---Shows the command in `buffer`, and after it each copy that a restart makes.
---@param session loopd.Session
---@param command table
---@param buffer integer
local function connect(session, command, buffer)
  local send, stream, stop_sizing
  local running, replaying, log_hint = false, false, ""
  local function press(keys)
    -- The terminal answers queries in a replay too, but the program has long stopped waiting.
    if running and not replaying then
      send(keys)
    end
  end
  local channel = vim.api.nvim_open_term(buffer, {
    force_crlf = not command.pty,
    on_input = function(_, _, _, keys)
      press(keys)
    end,
  })
  local function note(words)
    vim.api.nvim_chan_send(channel, ("\24\27[0m\r\n\27[3m[%s]\27[0m\r\n"):format(words))
  end
  local sink = { note = note }
  local function follow(copy)
    command, running = copy, copy.status == "running"
    buffers[key_of(session, command)] = buffer
    windows.label(buffer, command.title, log_hint .. "CTRL-] detach")
    send, stop_sizing = keyboard(session, command.id), keep_sized(session, command.id, buffer)
    stream = Stream.open(session, command.id, sink)
  end
  local over
  function sink.write(data, is_replay)
    replaying = is_replay
    vim.api.nvim_chan_send(channel, data)
    replaying = false
  end
  function sink.late(notice)
    note(notice)
    log_hint = "Earlier output: :Loopd log  "
    windows.label(buffer, command.title, log_hint .. "CTRL-] detach")
  end
  function sink.ended(ended)
    if over ~= ended.id then -- it is told again after a lost link
      over, running = ended.id, false
      stop_sizing()
      note(ended.outcome)
      windows.label(buffer, command.title, log_hint .. ended.outcome .. "  q close")
      -- It stays in Terminal mode, so that keys meant for the program don't act on the editor.
      vim.keymap.set("t", "q", "<C-]>", { buffer = buffer, remap = true })
    end
  end
  function sink.restarted(copy)
    buffers[key_of(session, command)] = nil
    vim.keymap.del("t", "q", { buffer = buffer })
    note("restarted")
    follow(copy)
  end
  follow(command)
  local stop_listening = session:on("loopd/command/inputRefused", function(refusal)
    if refusal.command_id == command.id then
      say.hint(refusal.message)
    end
  end)
  windows.when_gone(buffer, function()
    stream:close()
    stop_sizing()
    stop_listening()
  end)
  windows.map(buffer, "n", {
    ["<C-c>"] = function()
      press("\3")
    end,
    L = function()
      require("loopd.operation").run(session, "loopd_command_log", { offered = { command_id = command.id } })
    end,
  })
end

---@param session loopd.Session
---@param command table
---@param layout? loopd.Layout
function M.open(session, command, layout)
  local key = key_of(session, command)
  layout = layout or config.get().terminal
  local go_back = windows.leave_dashboard()
  if not windows.reveal(buffers[key]) then
    windows.wipe(buffers[key])
    local buffer = windows.buffer(command.title)
    windows.open(buffer, layout, { wrap = false })
    connect(session, command, buffer)
    vim.bo[buffer].filetype = "loopd-terminal"
    local function detach()
      vim.cmd.stopinsert()
      vim.schedule(function()
        windows.wipe(buffer)
        go_back()
      end)
    end
    windows.map(buffer, "t", { ["<C-]>"] = detach })
    windows.map(buffer, "n", { ["<C-]>"] = detach, q = detach })
  end
  vim.cmd.startinsert()
end

return M
