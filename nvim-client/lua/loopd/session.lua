-- One folder's connection, which outlives any one link, and the cards that it keeps up to date.
local Link = require("loopd.link")
local async = require("loopd.async")

local RETRY_MILLISECONDS = { 100, 250, 500, 1000, 1000, 2000, 2000, 5000 }
-- After a crash with no work to resume, somebody else may still start a server.
local LOOKOUT_MILLISECONDS = 60000
local STEADY_MILLISECONDS = 30000

---Emits the server's notifications by method, and `ready`, `changed`, `lost` and `code_action`.
---@class loopd.Session
---@field folder string
---@field state "off"|"connecting"|"ready"
---@field link? loopd.Link
---@field cards table<string, loopd.Card>
---@field pill? loopd.Pill
---@field operations table<string, loopd.Operation> Those with a binding, by tool.
---@field package listeners table<string, table<function, true>>
---@field package waiting function[]
---@field package told_to_stop boolean
---@field package probing boolean
---@field package retries integer
---@field package connected_at integer
local Session = {}
Session.__index = Session

---@param folder string
---@return loopd.Session
function Session.new(folder)
  local self = setmetatable({
    folder = folder,
    state = "off",
    cards = {},
    operations = {},
    listeners = {},
    waiting = {},
    told_to_stop = false,
    probing = false,
    retries = 0,
    connected_at = 0,
  }, Session)
  self:on("loopd/view/changed", function(change)
    self:apply(change)
  end)
  self:on("loopd/server/stopping", function()
    self.told_to_stop = true
  end)
  return self
end

---@param event string
---@param listener function
---@return function stop
function Session:on(event, listener)
  self.listeners[event] = self.listeners[event] or {}
  self.listeners[event][listener] = true
  return function()
    self.listeners[event][listener] = nil
  end
end

---@package
function Session:emit(event, ...)
  for _, listener in ipairs(vim.tbl_keys(self.listeners[event] or {})) do
    async.run(listener, ...)
  end
end

---@param tool string
---@param args? loopd.Args
---@return table result Or a refusal.
function Session:call(tool, args)
  return self.link and async.wait(function(done)
    self.link:request(tool, args or {}, done)
  end) or Link.LOST
end

---As `call`, but a refusal ends the task.
---@param tool string
---@param args? loopd.Args
---@return table
function Session:ask(tool, args)
  local result = self:call(tool, args)
  if not result.ok then
    async.fail(result.message)
  end
  return result
end

---As `call`, from anywhere, when the answer doesn't matter.
---@param tool string
---@param args loopd.Args
function Session:tell(tool, args)
  if self.link then
    self.link:request(tool, args, function() end)
  end
end

---Starts the server if need be.
function Session:connect()
  if self.state == "ready" then
    return
  end
  local fault = async.wait(function(done)
    table.insert(self.waiting, done)
    if self.state == "off" then
      async.run(self.establish, self)
    end
  end)
  if fault then
    error(fault, 0)
  end
end

---Connects, in silence, if a server runs or work waits for one. Returns whether it is worth trying again.
---@return boolean
function Session:probe()
  if self.state ~= "off" or self.probing then
    return false
  end
  self.probing = true
  local ok = pcall(function()
    local status = vim.json.decode(Link.run(self.folder, "server", "status", "--json").stdout)
    if status.running or (status.hasWork and not self.told_to_stop) then
      self:connect()
    end
  end)
  self.probing = false
  return not ok
end

---@package
function Session:establish()
  self.state, self.told_to_stop = "connecting", false
  self:emit("changed")
  local ok, fault = pcall(self.subscribe, self)
  self.state, self.connected_at = ok and "ready" or "off", vim.uv.now()
  local client = not ok and self.link and vim.lsp.get_client_by_id(self.link.client_id)
  if client then
    client:stop()
  end
  if ok then
    self:emit("ready")
  else
    self.link = nil
  end
  self:emit("changed")
  local waiting = self.waiting
  self.waiting = {}
  for _, done in ipairs(waiting) do
    vim.schedule_wrap(done)(fault)
  end
end

---@package
function Session:subscribe()
  self.link = Link.open(self.folder, {
    push = function(method, params)
      if method == "loopd/command/output" then
        -- A flood must be stemmed even while the main loop waits at a prompt.
        return self:emit(method, params)
      end
      vim.schedule(function()
        self:emit(method, params)
      end)
    end,
    closed = function(link)
      if link == self.link and self.state == "ready" and vim.v.exiting == vim.NIL then
        async.run(self.recover, self)
      end
    end,
    code_action = function(tool, args)
      self:emit("code_action", tool, args)
    end,
  })
  self.operations = {}
  for _, operation in ipairs(self:ask("list_operations").operations) do
    self.operations[operation.tool] = operation.binding and operation
  end
  local views = self:ask("subscribe_views")
  if not views.cards.inbox then
    async.fail("This loopd is older than the plugin. Update it, then run `loopd server stop`.")
  end
  self.cards, self.pill = views.cards, views.pill
  for _, card in pairs(self.cards) do
    card.by_id = {}
    for _, node in ipairs(card.nodes) do
      card.by_id[node.id] = node
    end
  end
end

---@package
function Session:recover()
  self.state, self.link, self.pill, self.cards = "off", nil, nil, {}
  self:emit("lost")
  self:emit("changed")
  if vim.uv.now() - self.connected_at > STEADY_MILLISECONDS then
    self.retries = 0
  end
  local deadline = vim.uv.now() + LOOKOUT_MILLISECONDS
  while not self.told_to_stop and self.state ~= "ready" do
    self.retries = self.retries + 1
    async.sleep(RETRY_MILLISECONDS[math.min(self.retries, #RETRY_MILLISECONDS)])
    if not self:probe() and vim.uv.now() > deadline then
      return
    end
  end
end

---@param card loopd.Card
local function change_card(card, change)
  local order = change.order or vim.tbl_map(function(node)
    return node.id
  end, card.nodes)
  for _, id in ipairs(change.remove) do
    card.by_id[id] = nil
  end
  for _, node in ipairs(change.upsert) do
    if not change.order and not card.by_id[node.id] then
      table.insert(order, node.id)
    end
    card.by_id[node.id] = node
  end
  card.nodes = {}
  for _, id in ipairs(order) do
    card.nodes[#card.nodes + 1] = card.by_id[id]
  end
end

---@package
function Session:apply(change)
  for name, card_change in pairs(change.cards) do
    change_card(self.cards[name], card_change)
  end
  self.pill = change.pill
  self:emit("changed")
end

return Session
