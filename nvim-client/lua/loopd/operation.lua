-- Runs any operation from its row in the registry.
local async = require("loopd.async")
local prompts = require("loopd.prompts")
local say = require("loopd.say")

local M = {}

-- After this long, as with a slow verify command, the user may have gone back to typing.
local ATTENTION_MILLISECONDS = 1000
local EDIT = { title = "Edit and try again" }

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
---@param operation loopd.Operation
---@param request loopd.Request
local function send(session, operation, request, given, args)
  local began = vim.uv.now()
  local result = say.while_busy(operation.title, function()
    return session:call(operation.tool, args)
  end)
  local takes_focus = not result.ok or operation.binding.shows ~= "message"
  if takes_focus and vim.uv.now() - began > ATTENTION_MILLISECONDS then
    prompts.wait_for_normal_mode()
  end
  if result.ok then
    require("loopd.results").show(session, operation.binding.shows, result, request.layout)
    return
  end
  local offers = vim.list_extend(result.offers or {}, vim.deep_equal(given, args) and {} or { EDIT })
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
  local args = prompts.gather(session, operation, asks, given, request.prefills or offered.current or {})
  if operation.binding.confirm then
    prompts.confirm(operation.binding.confirm, operation.title)
  end
  if operation.binding.savesFirst then
    offer_to_save(session.folder)
  end
  send(session, operation, request, given, args)
end

return M
