-- The owner chat: its live transcript, with a few lines to type in below.
local async = require("loopd.async")
local documents = require("loopd.document")
local operations = require("loopd.operation")
local windows = require("loopd.windows")

local INPUT_LINES = 4
local WIDE_COLUMNS = 140

---@class loopd.Chat
---@field session loopd.Session
---@field input integer Kept while hidden, so that a draft outlives the window.
---@field transcript? integer
---@field document_id? string
local Chat = {}
Chat.__index = Chat

---@type table<loopd.Session, loopd.Chat>
local chats = {}

---Where a draft waits while Neovim is closed.
---@param session loopd.Session
local function draft_file(session)
  return vim.fs.joinpath(vim.fn.stdpath("state") --[[@as string]], "loopd-draft-" .. vim.fn.sha256(session.folder))
end

function Chat:save_draft()
  local lines = vim.api.nvim_buf_is_loaded(self.input) and vim.api.nvim_buf_get_lines(self.input, 0, -1, true) or {}
  if table.concat(lines) ~= "" then
    vim.fn.mkdir(vim.fs.dirname(draft_file(self.session)), "p", "0o700")
    vim.fn.writefile(lines, draft_file(self.session))
  end
end

function Chat:send()
  local lines = vim.api.nvim_buf_get_lines(self.input, 0, -1, true)
  local message = vim.trim(table.concat(lines, "\n"))
  if message == "" then
    return
  end
  vim.api.nvim_buf_set_lines(self.input, 0, -1, true, {})
  vim.iter(vim.fn.win_findbuf(self.transcript)):each(documents.scroll_to_end)
  local sent, fault = pcall(function()
    operations.all(self.session)
    self.session:ask("send_chat_message", { message = message }) -- its warnings are in the transcript too
  end)
  if not sent then
    local is_empty = vim.api.nvim_buf_get_offset(self.input, vim.api.nvim_buf_line_count(self.input)) <= 1
    vim.api.nvim_buf_set_lines(self.input, 0, is_empty and -1 or 0, true, lines)
    error(fault, 0)
  end
end

function Chat:close()
  windows.wipe(self.transcript)
  for _, window in ipairs(vim.fn.win_findbuf(self.input)) do
    if not pcall(vim.api.nvim_win_hide, window) then
      vim.api.nvim_win_call(window, vim.cmd.enew) -- the last window stays
    end
  end
end

---@param buffer integer
function Chat:bind(buffer)
  local function close()
    self:close()
  end
  windows.map(buffer, "n", {
    q = close,
    ["<C-c>"] = function()
      operations.run(self.session, "cancel_chat_turn", {})
    end,
  })
  vim.api.nvim_create_autocmd("QuitPre", { buffer = buffer, callback = vim.schedule_wrap(close) })
end

---Shows the conversation in `window`, in place of any earlier one.
---@param window integer
---@param document loopd.Document
function Chat:show(window, document)
  self.transcript, self.document_id = documents.buffer(self.session, document, "chat"), document.id
  vim.api.nvim_win_set_buf(window, self.transcript)
  -- Nothing is concealed, since a request for permission must show every character.
  windows.set_options(window, documents.PROSE, { conceallevel = 0 })
  vim.treesitter.start(self.transcript, "markdown")
  vim.bo[self.transcript].syntax = "loopd"
  windows.label(self.transcript, document.title, "CTRL-C interrupt  q close")
  documents.scroll_to_end(window)
  self:bind(self.transcript)
  windows.map(self.transcript, "n", {
    i = function()
      if windows.reveal(self.input) then
        vim.cmd("startinsert!")
      end
    end,
  })
end

---@param info table The chat's state, from the server.
function Chat:update(info)
  local state = #info.questions > 1 and ("%d requests wait; use :Loopd answer"):format(#info.questions)
    or info.question and "Allow it? Type yes or no"
    or info.busy and "The agent is working…"
    or info.trouble
    or info.readOnly and "Its loop is armed; a message stops it"
    or "Your message"
  windows.label(self.input, state, "Enter send  CTRL-J new line")
  if info.documentId ~= self.document_id and vim.fn.win_findbuf(self.transcript)[1] then
    local document = self.session:ask("open_chat").document -- it was cleared from somewhere else
    local window = vim.fn.win_findbuf(self.transcript)[1]
    if window and document.id ~= self.document_id then
      self:show(window, document)
    end
  end
end

---@param session loopd.Session
---@return loopd.Chat
local function chat_of(session)
  local self = chats[session]
  if not self then
    self = setmetatable({ session = session, input = -1 }, Chat)
    chats[session] = self
    session:on("loopd/chat/changed", function(info)
      self:update(info)
    end)
    vim.api.nvim_create_autocmd("VimLeavePre", {
      callback = function()
        self:save_draft()
      end,
    })
    session:on("ready", function()
      session:tell("follow_chat", {})
    end)
  end
  if not vim.api.nvim_buf_is_loaded(self.input) then
    self.input = windows.buffer("message")
    local options = vim.bo[self.input]
    options.modifiable, options.bufhidden, options.undolevels, options.filetype = true, "hide", 100, "loopd-input"
    if vim.uv.fs_stat(draft_file(session)) then
      vim.api.nvim_buf_set_lines(self.input, 0, -1, true, vim.fn.readfile(draft_file(session)))
      vim.fn.delete(draft_file(session))
    end
    self:bind(self.input)
    windows.map(self.input, { "n", "i" }, {
      ["<CR>"] = function()
        self:send()
      end,
    })
  end
  return self
end

---@param session loopd.Session
---@param result {chat: table, document: loopd.Document}
---@param layout? loopd.Layout
function Chat.open(session, result, layout)
  windows.leave_dashboard()
  local self = chat_of(session)
  if not windows.reveal(self.transcript) then
    self:close()
    windows.open(windows.buffer(), layout or (vim.o.columns >= WIDE_COLUMNS and "vsplit" or "tab"), {})
  end
  local above = vim.api.nvim_get_current_win()
  if not windows.reveal(self.input) then
    vim.api.nvim_open_win(self.input, true, { split = "below", height = INPUT_LINES, style = "minimal" })
    windows.set_options(0, documents.PROSE, { winfixheight = true })
  end
  self:show(above, result.document)
  async.run(self.update, self, result.chat)
  session:tell("follow_chat", {})
  vim.cmd("startinsert!")
end

return Chat
