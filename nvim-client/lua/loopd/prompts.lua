-- Questions to the user, through vim.ui. Cancelling one ends the task.
local async = require("loopd.async")
local say = require("loopd.say")
local text = require("loopd.text")

local M = {}

local OWN_WORDS = { label = "Something else…" }

local function answered(start)
  local answer = async.wait(start)
  vim.cmd.redraw() -- the builtin prompts would pile up, and end in a hit-enter prompt
  say.hint("")
  if answer == nil then
    async.quit()
  end
  return answer
end

function M.wait_for_normal_mode()
  while vim.fn.mode() ~= "n" do
    async.wait(function(done)
      vim.api.nvim_create_autocmd("ModeChanged", { pattern = "*:n*", once = true, callback = vim.schedule_wrap(done) })
    end)
  end
end

---@generic T
---@param prompt string
---@param items T[]
---@param format fun(item: T): string
---@return T
function M.select(prompt, items, format)
  return answered(function(done)
    vim.ui.select(items, {
      prompt = prompt,
      kind = "loopd",
      format_item = function(item)
        return text.fit(format(item), vim.o.columns - 6)
      end,
    }, done)
  end)
end

---@param item {label: string, description?: string}
---@return string
function M.labelled(item)
  local description = item.description or ""
  return text.one_line(description == "" and item.label or ("%s  (%s)"):format(item.label, description))
end

---Shows a message in full, and lets the user take one of its offers, if it has any.
---@param show fun(message: string)
---@param message string
---@param offers {title: string, tool: string, args: loopd.Args}[]
function M.offer(show, message, offers)
  -- A picker's title has room for a few words, but the builtin prompt would wait behind a long message.
  local in_prompt = #offers > 0 and debug.getinfo(vim.ui.select, "S").source:find("vim/ui%f[%W]")
  if not in_prompt then
    show(message)
  end
  return #offers > 0
      and M.select(in_prompt and message or "What next?", offers, function(offer)
        return offer.title
      end)
    or nil
end

---@param question string
---@param ... string The ways to go on; cancelling is added.
---@return string
function M.confirm(question, ...)
  local answer = M.select(question, vim.list_extend({ ... }, { "Cancel" }), tostring)
  if answer == "Cancel" then
    async.quit()
  end
  return answer
end

---Typed text as a value of this schema; nil, with the reason, if it is none.
---@param typed string
---@param property table
---@return any, string?
function M.convert(typed, property)
  if property.type == "integer" then
    return tonumber(typed:match("^%s*(-?%d+)%s*$")), "a whole number"
  elseif property.type == "number" then
    return tonumber(typed:match("^%s*(-?%d*%.?%d+)%s*$")), "a number"
  elseif property.type == "boolean" then
    return ({ ["true"] = true, ["false"] = false })[typed], "true or false"
  end
  return property.type == "array" and { typed } or typed
end

local function input(label, property, required, prefill)
  local typed, note = type(prefill) == "table" and prefill[1] or prefill, not required and "optional" or nil
  while true do
    typed = answered(function(done)
      local prompt = label .. (note and (" (%s)"):format(note) or "")
      vim.ui.input({ prompt = prompt:gsub("[^?]$", "%0:") .. " ", default = typed and tostring(typed) }, done)
    end)
    if vim.trim(typed) == "" then
      if not required then
        return nil
      end
      note = "required; Esc cancels"
    else
      local value, wanted = M.convert(typed, property)
      if value ~= nil then
        return value
      end
      note = wanted
    end
  end
end

---@param session loopd.Session
local function choices_for(session, property, args)
  if property["x-choices"] then
    return say.while_busy("Looking", function()
      return session:ask("list_choices", { source = property["x-choices"], args = next(args) and args or nil })
    end)
  elseif property.type == "boolean" then
    return { closed = true, options = { { value = true, label = "Yes" }, { value = false, label = "No" } } }
  end
  return {
    closed = property.enum ~= nil,
    options = vim.tbl_map(function(value)
      return { value = value, label = tostring(value) }
    end, property.enum or {}),
  }
end

---Those of the arguments that have a value, in words.
local function chosen(operation, names, args)
  local parts = {}
  for _, name in ipairs(names) do
    local value = type(args[name]) == "table" and table.concat(args[name], ", ") or args[name]
    value = type(value) == "boolean" and (value and "yes" or "no") or value
    parts[#parts + 1] = value and ("%s: %s"):format(operation.params.properties[name].title, value) or nil
  end
  return table.concat(parts, "; ")
end

local more_options

local function ask(session, operation, name, args, prefill)
  local property = operation.params.properties[name]
  local choices = choices_for(session, property, args)
  local label = text.one_line(choices.prompt or property.title or name)
  local options = choices.options
  local option = options[1]
  if #options > 1 or (option and not choices.closed) then
    local more = operation.binding.more
    local has_more = #more > 0 and not vim.list_contains(more, name)
    local behind = { label = "More options…", description = chosen(operation, more, args) }
    vim.list_extend(options, choices.closed and {} or { OWN_WORDS })
    option = M.select(label, vim.list_extend(options, { has_more and behind or nil }), M.labelled)
    if option == behind then
      more_options(session, operation, args)
      return ask(session, operation, name, args, prefill)
    end
  end
  if not choices.closed and (option == nil or option == OWN_WORDS) then
    return input(label, property, vim.list_contains(operation.params.required or {}, name), prefill)
  end
  local value = option and option.value
  return property.type == "array" and type(value) == "string" and { value } or value
end

---Lets the user set any of the binding's further arguments in `args`.
function more_options(session, operation, args)
  while true do
    local items = { { label = "Done" } }
    for _, name in ipairs(operation.binding.more) do
      local property, set = operation.params.properties[name], chosen(operation, { name }, args)
      local about = set == "" and (property.description or ""):gsub("%.%s.*", ""):gsub("%.$", "") or ""
      table.insert(items, { name = name, label = set == "" and property.title or set, description = about })
    end
    local name = M.select("More options", items, M.labelled).name
    if not name then
      return
    end
    args[name] = ask(session, operation, name, args, args[name])
  end
end

---Asks for each of `names` that `given` lacks.
---@param session loopd.Session
---@param operation loopd.Operation
---@param names string[]
---@param given loopd.Args
---@param prefills loopd.Args
---@return loopd.Args
function M.gather(session, operation, names, given, prefills)
  local args = vim.deepcopy(given)
  for _, name in ipairs(names) do
    if args[name] == nil then
      args[name] = ask(session, operation, name, args, prefills[name])
    end
  end
  return args
end

return M
