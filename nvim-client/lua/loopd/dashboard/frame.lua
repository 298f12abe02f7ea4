-- Where the dashboard's windows go, and what their borders say.
local TABS = require("loopd.dashboard.tabs")
local text = require("loopd.text")

local M = {}

local MOST_COLUMNS, MOST_LINES = 124, 42
local DETAIL_SHARE, LOG_SHARE = 0.36, 0.68
-- Below the default of 50, so that a vim.ui picker opens on top.
local DEPTH = 40

local function box()
  local lines = vim.o.lines - vim.o.cmdheight - 1
  local width = math.max(math.min(vim.o.columns, MOST_COLUMNS) - 2, 1)
  local height = math.max(math.min(lines, MOST_LINES) - 2, 3)
  return {
    relative = "editor",
    width = width,
    height = height,
    row = math.max(math.floor((lines - height - 2) / 2), 0),
    col = math.max(math.floor((vim.o.columns - width - 2) / 2), 0),
    zindex = DEPTH,
  }
end

---@param session loopd.Session
---@param active loopd.Tab
local function title(session, active)
  local chunks = {}
  for _, tab in ipairs(TABS) do
    local count, attention = 0, false
    for _, node in ipairs(session.cards[tab.cards[1]] and session.cards[tab.cards[1]].nodes or {}) do
      count = count + ((node.parent or node.finished) and 0 or 1)
      attention = attention or node.attention
    end
    if tab.name == "inbox" then
      count, attention = session.pill and session.pill.unseen or 0, false
    end
    local label = (" %s%s%s "):format(tab.title, count > 0 and " " .. count or "", attention and " !" or "")
    local group = tab == active and "LoopdTabActive"
      or (attention or tab.name == "inbox" and count > 0) and "LoopdAttention"
      or "LoopdTab"
    vim.list_extend(chunks, { { "─", "FloatBorder" }, { label, group } })
  end
  return chunks
end

---As many of the keys as fit; the last one always.
---@param keys string[] Keys and their words, in pairs.
local function footer(keys, width)
  local chunks, room = { { " ", "LoopdMuted" } }, width - 1 - text.width(keys[#keys - 1] .. keys[#keys]) - 2
  for index = 1, #keys, 2 do
    local is_last = index == #keys - 1
    room = room - text.width(keys[index] .. keys[index + 1]) - 3
    if room >= 0 or is_last then
      table.insert(chunks, { keys[index], "LoopdKey" })
      table.insert(chunks, { " " .. keys[index + 1] .. (is_last and " " or "  "), "LoopdMuted" })
    end
  end
  return chunks
end

---@param session loopd.Session
---@param tab loopd.Tab
---@param showing_log boolean
---@return vim.api.keyset.win_config list, vim.api.keyset.win_config detail
function M.panes(session, tab, showing_log)
  local whole = box()
  local below = math.max(math.floor((whole.height - 1) * (showing_log and LOG_SHARE or DETAIL_SHARE)), 1)
  local above = math.max(whole.height - 1 - below, 1)
  local keys = vim.iter({ { "o", "open", "a", "actions" }, tab.footer, { "?", "help" } }):flatten():totable()
  local list =
    { height = above, border = { "╭", "─", "╮", "│", "", "", "", "│" }, title = title(session, tab) }
  local detail = {
    row = whole.row + above + 1,
    height = below,
    border = { "├", "─", "┤", "│", "╯", "─", "╰", "│" },
    title = { { "─", "FloatBorder" }, { showing_log and " Log " or " Details ", "LoopdMuted" } },
    footer = footer(keys, whole.width),
    footer_pos = "center",
    focusable = false,
    mouse = true,
  }
  return vim.tbl_extend("force", whole, list), vim.tbl_extend("force", whole, detail)
end

---@param tab loopd.Tab
---@return vim.api.keyset.win_config
function M.help(tab)
  local whole = box()
  return vim.tbl_extend("force", whole, {
    zindex = DEPTH + 1,
    border = "rounded",
    title = { { "─", "FloatBorder" }, { (" Keys: %s "):format(tab.title), "LoopdTabActive" } },
    footer = footer({ "j k", "scroll", "?", "back" }, whole.width),
    footer_pos = "center",
  })
end

return M
