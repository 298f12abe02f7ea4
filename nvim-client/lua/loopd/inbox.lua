-- Outcomes, questions and watch matches. News never takes the focus; it waits on the dashboard's Inbox tab.
local say = require("loopd.say")

local M = {}

local LEVELS = { info = vim.log.levels.INFO, warning = vim.log.levels.WARN, error = vim.log.levels.ERROR }
local SUBJECTS = { "message_id", "subject", "loop_id", "goal_id", "command_id" }

---Two folders of one repository hear the same messages.
---@type table<string, true>
local heard = {}

function M.announce(message)
  local key = message.id .. " " .. message.at
  if not heard[key] then
    heard[key] = true
    local is_question = message.offers[1] and message.offers[1].tool == "answer_question"
    message.text = message.notice or message.text -- an older server sends only the text
    say.news(message.text, LEVELS[message.level], is_question and ":Loopd answer" or ":Loopd inbox")
    vim.api.nvim_exec_autocmds("User", { pattern = "LoopdMessage", modeline = false, data = message })
  end
end

---Tells of the newest thing that happened while Neovim was not connected.
---@param session loopd.Session
function M.catch_up(session)
  local newest = vim.iter(session.cards.inbox.nodes):find(function(node)
    return node.attention and not node.parent
  end)
  if newest then
    local others = session.pill.unseen > 1 and (" and %d more"):format(session.pill.unseen - 1) or ""
    say.news(newest.label, vim.log.levels.INFO, ":Loopd inbox has this" .. others)
  end
end

---Acting on something counts as having seen the news about it.
---@param session loopd.Session
---@param args loopd.Args
function M.mark_seen(session, args)
  local about = {}
  for _, name in ipairs(SUBJECTS) do
    about[name] = args[name]
  end
  if next(about) then
    session:tell("mark_seen", about)
  end
end

return M
