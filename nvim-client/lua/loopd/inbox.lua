-- Outcomes, questions and watch matches. News never takes the focus; its offers wait in `:Loopd inbox`.
local async = require("loopd.async")
local say = require("loopd.say")
local text = require("loopd.text")

local M = {}

local MOST_KEPT = 50
local LEVELS = { info = vim.log.levels.INFO, warning = vim.log.levels.WARN, error = vim.log.levels.ERROR }

---Newest first.
---@type {session: loopd.Session, message: table}[]
local kept = {}

---@param session loopd.Session
function M.announce(session, message)
  for _, entry in ipairs(kept) do
    if entry.message.id == message.id and entry.message.at == message.at then
      return -- another folder of the same repository heard it first
    end
  end
  table.insert(kept, 1, { session = session, message = message })
  kept[MOST_KEPT + 1] = nil
  local is_question = message.offers[1] and message.offers[1].tool == "answer_question"
  say.news(message.text, LEVELS[message.level], is_question and ":Loopd answer" or ":Loopd inbox")
  vim.api.nvim_exec_autocmds("User", { pattern = "LoopdMessage", modeline = false, data = message })
end

function M.browse()
  if #kept == 0 then
    async.quit("No message has come since Neovim started.")
  end
  local prompts = require("loopd.prompts")
  local entry = #kept == 1 and kept[1]
    or prompts.select("Which message?", vim.list_slice(kept), function(each)
      return os.date("%H:%M  ", math.floor(each.message.at)) .. text.one_line(each.message.text)
    end)
  local offer = prompts.offer(say.warn, entry.message.text, entry.message.offers)
  if offer then
    require("loopd.operation").run(entry.session, offer.tool, { offered = offer.args })
  end
end

return M
