-- Reports, transcripts and logs, as read-only buffers that grow.
local text = require("loopd.text")
local windows = require("loopd.windows")

local M = {}

local MOST_LINES = 100000

M.PROSE = { wrap = true, linebreak = true, breakindent = true }

---@type table<string, integer>
local opened = {}
---How many buffers follow each document.
---@type table<string, integer>
local followers = {}

local function key_of(session, document)
  return session.folder .. "\n" .. document.id
end

---@param window integer
function M.scroll_to_end(window)
  vim.api.nvim_win_call(window, function()
    vim.cmd("keepjumps normal! G$zb")
  end)
end

local function append(buffer, more)
  local count = vim.api.nvim_buf_line_count(buffer)
  local at_end = vim.tbl_filter(function(window)
    return vim.api.nvim_win_get_cursor(window)[1] == count
  end, vim.fn.win_findbuf(buffer))
  local last = vim.api.nvim_buf_get_lines(buffer, -2, -1, true)[1]
  local lines = text.lines(count == 1 and last == "" and more:gsub("^\n+", "") or last .. more)
  windows.set_lines(buffer, -2, -1, lines)
  if count + #lines > MOST_LINES then
    windows.set_lines(buffer, 0, count + #lines - MOST_LINES, {})
  end
  vim.iter(at_end):each(M.scroll_to_end)
end

---@param session loopd.Session
---@param document loopd.Document
---@param buffer integer
local function follow(session, document, buffer)
  local key, offset = key_of(session, document), document.nextOffset
  local function subscribe()
    session:tell("follow_document", { id = document.id, offset = offset })
  end
  local stop_resubscribing = session:on("ready", subscribe)
  local stop_appending = session:on("loopd/document/appended", function(more)
    if more.id == document.id and more.nextOffset > offset then
      offset = more.nextOffset
      append(buffer, more.text)
    end
  end)
  followers[key] = (followers[key] or 0) + 1
  subscribe()
  windows.when_gone(buffer, function()
    stop_resubscribing()
    stop_appending()
    followers[key] = followers[key] - 1
    if followers[key] == 0 then
      session:tell("unfollow_document", { id = document.id })
    end
  end)
end

---A new buffer with the document in it.
---@param session loopd.Session
---@param document loopd.Document
---@param title? string
---@return integer
function M.buffer(session, document, title)
  local buffer = windows.buffer(title)
  windows.set_lines(buffer, 0, -1, text.lines(document.text))
  vim.bo[buffer].filetype = document.language == "log" and "loopd" or document.language
  if document.nextOffset then
    follow(session, document, buffer)
  end
  return buffer
end

---@param session loopd.Session
---@param document loopd.Document
---@param layout? loopd.Layout
function M.open(session, document, layout)
  local key = key_of(session, document)
  local go_back = windows.leave_dashboard()
  windows.wipe(opened[key])
  local buffer = M.buffer(session, document, document.title)
  opened[key] = buffer
  windows.open(buffer, layout or "tab", M.PROSE)
  windows.label(buffer, document.title, "q close")
  if document.nextOffset then
    M.scroll_to_end(0)
  end
  windows.map(buffer, "n", {
    q = function()
      windows.wipe(buffer)
      go_back()
    end,
  })
end

return M
