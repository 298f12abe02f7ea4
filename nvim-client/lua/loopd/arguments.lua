-- An operation's arguments, as typed after its name: `free text --flag value --other "quoted --value"`.
local async = require("loopd.async")
local prompts = require("loopd.prompts")

local M = {}

---@param name string
---@return string
function M.flag(name)
  return "--" .. name:gsub("%u", "-%0"):gsub("_", "-"):lower()
end

---The argument that free text fills.
---@param operation loopd.Operation
---@param asks string[]
---@return string?
function M.main(operation, asks)
  for _, name in ipairs(asks) do
    if vim.list_contains(operation.params.required or {}, name) then
      return name
    end
  end
  return asks[1]
end

---Cuts the text at each flag outside quotes. The first piece has no flag.
---@param is_flag fun(word: string): boolean
---@return {flag?: string, text: string}[]
local function pieces(typed, is_flag)
  local found, position = { { text = "" } }, 1
  while position <= #typed do
    local word = typed:match('^%b""', position) or typed:match("^%b''", position) or typed:match("^%S*", position)
    local gap = typed:match("^%s*", position + #word)
    local flag = word:match("^(%-%-%a[%w-]*)$") or word:match("^(%-%-%a[%w-]*)=")
    if flag and is_flag(flag) then
      table.insert(found, { flag = flag, text = "" })
      position = position + #flag + (flag == word and #gap or 1)
    else
      found[#found].text = found[#found].text .. word .. gap
      position = position + #word + #gap
    end
  end
  for _, piece in ipairs(found) do
    piece.text = vim.trim(piece.text)
    if piece.text:match('^%b""$') or piece.text:match("^%b''$") then
      piece.text = piece.text:sub(2, -2)
    end
  end
  return found
end

local function set(args, operation, name, typed)
  local property = operation.params.properties[name]
  if typed == "" and property.type ~= "boolean" then
    async.fail(("%s needs a value."):format(M.flag(name)))
  end
  local value, wanted = prompts.convert(typed == "" and "true" or typed, property)
  if value == nil then
    async.fail(("%s must be %s, not `%s`."):format(M.flag(name), wanted, typed))
  end
  args[name] = property.type == "array" and vim.list_extend(args[name] or {}, value) or value
end

---@param operation loopd.Operation
---@param asks string[]
---@param typed string
---@param lenient? boolean An unknown flag is part of the text, not a mistake.
---@return loopd.Args args
---@return string? row Free text that no argument takes: the id of a row.
function M.parse(operation, asks, typed, lenient)
  local names, args, main = {}, {}, M.main(operation, asks)
  for name in pairs(operation.params.properties) do
    names[M.flag(name)] = name
  end
  -- A lone argument is a command line or a message, whose own flags and quotes must be kept.
  if main and #asks == 1 and typed ~= "" and (lenient or not names[typed:match("^[^%s=]*")]) then
    set(args, operation, main, typed)
    return args
  end
  local found = pieces(typed, function(flag)
    if not names[flag] and not lenient then
      async.fail(("`%s` has no %s. If it belongs to a value, quote the value."):format(operation.binding.command, flag))
    end
    return names[flag] ~= nil
  end)
  for _, piece in ipairs(found) do
    if piece.flag or (main and piece.text ~= "") then
      set(args, operation, names[piece.flag] or main, piece.text)
    end
  end
  return args, not main and found[1].text ~= "" and found[1].text or nil
end

return M
