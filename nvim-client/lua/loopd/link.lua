-- One run of `loopd lsp`, as a vim.lsp client.
local async = require("loopd.async")
local config = require("loopd.config")

---@class loopd.Link
---@field client_id integer
---@field closed boolean
---@field package rpc vim.lsp.rpc.PublicClient
---@field package pending table<function, true>
local Link = {}
Link.__index = Link

Link.LOST = { ok = false, errorCode = "disconnected", message = "The server went away before it answered." }

---Neovim 0.11 decodes null as nil, and 0.12 as vim.NIL.
---@return any
local function without_nulls(value)
  if type(value) == "table" then
    for key, item in pairs(value) do
      value[key] = without_nulls(item)
    end
  elseif value == vim.NIL then
    return nil
  end
  return value
end

---Runs `loopd` to its end.
---@param folder string
---@param ... string
---@return vim.SystemCompleted
function Link.run(folder, ...)
  local program = config.program(...)
  if vim.fn.isdirectory(folder) == 0 then
    async.fail("The current folder is gone. Change to one that exists.")
  end
  return async.wait(function(done)
    vim.system(program, { cwd = folder, timeout = 60000 }, vim.schedule_wrap(done))
  end)
end

---@class loopd.LinkEvents
---@field push fun(method: string, params: table) Called in a fast context.
---@field closed fun(link: loopd.Link)
---@field code_action fun(tool: string, args: loopd.Args)

---Returns once the server has answered `initialize`.
---@param folder string
---@param events loopd.LinkEvents
---@return loopd.Link
function Link.open(folder, events)
  local self = setmetatable({ pending = {}, closed = false }, Link)
  local program = config.program("lsp")
  local opened = vim.fn.isdirectory(folder) == 1
    and async.wait(function(done)
      local function start(dispatchers)
        local own = {
          notification = function(method, params)
            events.push(method, without_nulls(params))
          end,
          on_exit = function()
            dispatchers.on_exit(0, 0) -- or vim.lsp would add a message of its own
            vim.schedule(function()
              self:close()
              events.closed(self)
              done(false)
            end)
          end,
        }
        self.rpc = vim.lsp.rpc.start(program, vim.tbl_extend("force", dispatchers, own), { cwd = folder })
        return self.rpc
      end
      local id = vim.lsp.start({
        name = "loopd",
        cmd = start,
        root_dir = folder,
        commands = {
          ["loopd.runOperation"] = function(command)
            events.code_action(unpack(without_nulls(command.arguments)))
          end,
        },
        on_init = vim.schedule_wrap(done),
      }, {
        attach = false,
        silent = true,
        reuse_client = function()
          return false
        end,
      })
      self.client_id = id or 0
      if not id then
        done(false)
      end
    end)
  if not opened then
    -- vim.lsp keeps standard error to its log, so the program is asked again.
    local why = vim.trim(Link.run(folder, "lsp").stderr or ""):match("[^\n]*$"):gsub("^loopd: ", "")
    async.fail(why ~= "" and why or "`loopd lsp` ended without answering. Try :checkhealth loopd.")
  end
  return self
end

---@package
function Link:close()
  self.closed = true
  for answer in pairs(self.pending) do
    answer(Link.LOST)
  end
end

---Safe in a fast context. `callback` gets a result or a refusal, exactly once, on the main loop.
---@param tool string
---@param args loopd.Args
---@param callback fun(result: table)
function Link:request(tool, args, callback)
  local function answer(result)
    if self.pending[answer] then
      self.pending[answer] = nil
      callback(result)
    end
  end
  self.pending[answer] = true
  local params = { tool = tool, arguments = next(args) and args or vim.empty_dict() }
  local sent = not self.closed
    and self.rpc.request("loopd/call" --[[@as any]], params, function(fault, result)
      fault = without_nulls(fault)
      answer(fault and { ok = false, message = fault.message } or without_nulls(result))
    end)
  if not sent then
    vim.schedule_wrap(answer)(Link.LOST)
  end
end

---@param method string
---@param params table
function Link:notify(method, params)
  self.rpc.notify(method --[[@as any]], params)
end

return Link
