-- A tab's cards as lines of text.
local looks = require("loopd.looks")
local text = require("loopd.text")

local M = {}

local LEAST_LABEL_SHARE = 0.45

---@class loopd.Row
---@field line string
---@field spans {[1]: integer, [2]: integer, [3]: string}[] First byte, last byte and highlight group.
---@field key? string Only a row that can be selected has one.
---@field node? loopd.Node

---@param ... {[1]: string, [2]: string?} Pieces of text, each with its group.
---@return loopd.Row
function M.of(...)
  local row = { line = "", spans = {} }
  for _, piece in ipairs({ ... }) do
    if piece[2] then
      table.insert(row.spans, { #row.line, #row.line + #piece[1], piece[2] })
    end
    row.line = row.line .. piece[1]
  end
  return row
end

---A changed node is a new table, so a row is drawn once, however long the plan.
---@param card string
---@param node loopd.Node
---@return loopd.Row
local function node_row(card, node, depth, width)
  if node.width ~= width then
    local look, indent = looks[node.state] or looks.info, (" "):rep(1 + 2 * depth)
    local room = width - #indent - 3
    local spare = room - (node.description == "" and 0 or text.width(node.description) + 2)
    local label = text.fit(text.one_line(node.label), math.max(spare, math.floor(room * LEAST_LABEL_SHARE)))
    local description = text.fit(text.one_line(node.description), room - text.width(label) - 2)
    local row = M.of(
      { indent },
      { look.mark, look.group },
      { " " },
      { label, node.attention and "LoopdAttention" or nil },
      { description == "" and "" or "  " .. description, "LoopdMuted" }
    )
    row.key, row.node = card .. "/" .. node.id, node
    node.row, node.width = row, width
  end
  return node.row
end

---@param words string
---@param width integer
---@return loopd.Row[]
function M.paragraph(words, width)
  local lines = { "" }
  for word in words:gmatch("%S+") do
    if text.width(lines[#lines] .. word) + 3 > width then
      table.insert(lines, "")
    end
    lines[#lines] = lines[#lines] .. " " .. word
  end
  return vim.tbl_map(function(line)
    return M.of({ line, "LoopdMuted" })
  end, lines)
end

---@param tab loopd.Tab
---@param card loopd.Card
local function empty_rows(tab, card, width)
  local rows = vim.list_extend({ M.of({ "" }) }, M.paragraph(card.empty, width))
  table.insert(rows, M.of({ "" }))
  for _, shortcut in ipairs(tab.shortcuts) do
    rows[#rows + 1] = shortcut.anywhere and M.of({ " " .. shortcut.key, "LoopdKey" }, { "  " .. shortcut.help }) or nil
  end
  return rows
end

---@param session loopd.Session
---@param tab loopd.Tab
---@param width integer
---@param hide_finished boolean
---@return loopd.Row[]
function M.build(session, tab, width, hide_finished)
  local first = session.cards[tab.cards[1]]
  if not first then
    local words = session.state == "connecting" and "Connecting…"
      or "The server is not running. Press Enter to start it."
    return { M.of({ "" }), unpack(M.paragraph(words, width)) }
  end
  local names = vim.tbl_filter(function(name)
    return session.cards[name] ~= nil and #session.cards[name].nodes > 0
  end, tab.cards)
  if #names == 0 then
    return empty_rows(tab, first, width)
  end
  local rows, hidden = {}, 0
  for place, name in ipairs(names) do
    local card, later = session.cards[name], session.cards[names[place + 1]]
    if #tab.cards > 1 then
      vim.list_extend(rows, place > 1 and { M.of({ "" }) } or {})
      table.insert(rows, M.of({ " " .. card.title, "LoopdHeading" }))
    end
    local depths = {}
    for _, node in ipairs(card.nodes) do
      local is_shown_later = later and node.parent and later.by_id[node.id]
      local belongs = not is_shown_later and (not node.parent or depths[node.parent])
      if belongs and hide_finished and node.finished then
        hidden = hidden + 1
      elseif belongs then
        depths[node.id] = node.parent and depths[node.parent] + 1 or 0
        rows[#rows + 1] = node_row(name, node, depths[node.id], width)
      end
    end
  end
  if hidden > 0 then
    table.insert(rows, M.of({ (" %d completed hidden; c shows them"):format(hidden), "LoopdMuted" }))
  end
  return rows
end

return M
