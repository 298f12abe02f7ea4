-- Runs any operation from its row in the registry.
local async = require("loopd.async")
local prompts = require("loopd.prompts")
local say = require("loopd.say")

local M = {}

-- After this long, as with a slow verify command, the user may have gone back to typing.
local ATTENTION_MILLISECONDS = 1000
local EDIT = { title = "Edit and try again" }

---What was typed for an operation that was then refused, by tool. Its questions start with that next time.
---@type table<string, loopd.Args>
local drafts = {}

---@class loopd.Request
---@field offered? loopd.Args From a node or an offer; what the schema lacks is dropped.
---@field typed? loopd.Args
---@field asks? string[] In place of the binding's.
---@field prefills? loopd.Args
---@field layout? loopd.Layout

---Connects first, if need be.
---@param session loopd.Session
---@return table<string, loopd.Operation>
function M.all(session)
  say.while_busy("Starting Loopd", function()
    session:connect()
  end)
  return session.operations
end

---@param session loopd.Session
---@param tool string
---@return loopd.Operation
function M.find(session, tool)
  return M.all(session)[tool]
    or async.fail(("This loopd has no %s. Update it, then run `loopd server stop`."):format(tool))
end

---@param operation loopd.Operation
---@param args loopd.Args
---@return loopd.Args
function M.accepted(operation, args)
  local kept = {}
  for name in pairs(operation.params.properties) do
    kept[name] = args[name]
  end
  return kept
end

local function offer_to_save(folder)
  local buffers = require("loopd.files").unsaved(folder)
  if #buffers == 0 then
    return
  end
  local first = vim.fs.basename(vim.api.nvim_buf_get_name(buffers[1]))
  local what = #buffers == 1 and first or ("%s and %d more"):format(first, #buffers - 1)
  if
    prompts.confirm(("Save %s first? Loopd sees only what is on disk."):format(what), "Save", "Don't save") == "Save"
  then
    for _, buffer in ipairs(buffers) do
      vim.api.nvim_buf_call(buffer, function()
        vim.v.errmsg = ""
        vim.cmd("silent! update")
      end)
      if vim.bo[buffer].modified then
        async.fail(("%s was not saved. %s"):format(vim.api.nvim_buf_get_name(buffer), vim.v.errmsg))
      end
    end
  end
end

---@param session loopd.Session
---@param show fun(message: string)
local function take_offer(session, show, message, offers)
  local offer = prompts.offer(show, message, offers)
  if offer then
    M.run(session, offer.tool, { offered = offer.args })
  end
end

---@param session loopd.Session
---@param operation loopd.Operation
---@param request loopd.Request
local function send(session, operation, request, given, args)
  local began = vim.uv.now()
  local result = say.while_busy(operation.title, function()
    return session:call(operation.tool, args)
  end)
  local offers = result.offers or {}
  local takes_focus = not result.ok or #offers > 0 or operation.binding.shows ~= "message"
  if takes_focus and vim.uv.now() - began > ATTENTION_MILLISECONDS then
    prompts.wait_for_normal_mode()
  end
  drafts[operation.tool] = not (result.ok or operation.binding.target) and args or nil
  if result.ok and #offers > 0 then
    local lines = vim.list_extend(result.changes or {}, { result.message })
    return take_offer(session, say.warn, table.concat(lines, "\n"), offers)
  elseif result.ok then
    return require("loopd.results").show(session, operation.binding.shows, result, request.layout, args)
  end
  vim.list_extend(offers, vim.deep_equal(given, args) and {} or { EDIT })
  local offer = prompts.offer(say.error, result.message, offers)
  if offer == EDIT then
    M.run(session, operation.tool, vim.tbl_extend("force", request, { prefills = args }))
  elseif offer and offer.tool == operation.tool then
    send(session, operation, request, given, vim.tbl_extend("force", args, offer.args))
  elseif offer then
    M.run(session, offer.tool, { offered = offer.args })
  end
end

---@param session loopd.Session
---@param tool string
---@param request loopd.Request
function M.run(session, tool, request)
  local operation = M.find(session, tool)
  local offered, typed = request.offered or {}, request.typed or {}
  local given = vim.tbl_extend("force", M.accepted(operation, offered), typed)
  require("loopd.inbox").mark_seen(session, offered)
  if operation.binding.needsAgent and not (given.agent or given.worker) then
    local agents = session:call("list_choices", { source = "agents" })
    if not agents.ok then
      drafts[tool] = given
      return take_offer(session, say.error, agents.message, agents.offers or {})
    end
  end
  local asks = request.asks or operation.binding.asks
  local is_complete = vim.iter(operation.params.required or {}):all(function(name)
    return given[name] ~= nil
  end)
  -- Whoever types the arguments out is not asked for the optional ones.
  if is_complete and vim.iter(asks):any(function(name)
    return typed[name] ~= nil
  end) then
    asks = {}
  end
  local current, kept = offered.current or {}, {}
  for _, name in ipairs(request.prefills and operation.binding.more or {}) do
    kept[name] = request.prefills[name]
  end
  local prefills = request.prefills or offered.current or drafts[tool] or {}
  local args = prompts.gather(session, operation, asks, vim.tbl_extend("force", kept, given), prefills)
  for _, name in ipairs(asks) do
    if args[name] == nil and current[name] then
      args[name] = "" -- it was emptied, and leaving it out would keep it
    end
  end
  if operation.binding.confirm then
    prompts.confirm(operation.binding.confirm, operation.title)
  end
  if operation.binding.savesFirst then
    offer_to_save(session.folder)
  end
  send(session, operation, request, given, args)
end

return M
