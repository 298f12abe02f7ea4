-- A command's output, paced so that a flood never freezes the editor.
--
-- vim.lsp reads whatever comes, so the only brake is to detach. That is done when too much is waiting;
-- the stream then attaches again at the recent tail.
local async = require("loopd.async")
local say = require("loopd.say")

local MOST_WAITING_BYTES = 4 * 2 ^ 20
local SLICE_BYTES = 2048
local BUSY_NANOSECONDS = 4e6
local REST_MILLISECONDS = 8
local FLOOD_REST_MILLISECONDS = 250

---@class loopd.Sink
---@field write fun(data: string, is_replay: boolean)
---@field note fun(words: string)
---@field late fun(notice: string) The replay leaves earlier output out.
---@field ended fun(command: table)
---@field restarted fun(copy: table)

---@class loopd.Stream
---@field package session loopd.Session
---@field package id string
---@field package sink loopd.Sink
---@field package queue {offset?: integer, data?: string, ended?: table, copy?: table}[]
---@field package waiting_bytes integer
---@field package shown? integer The offset up to which the sink has it.
---@field package replay_end? integer Unknown until `attach` is answered.
---@field package state "attached"|"flooded"|"closed"
---@field package due boolean
---@field package stops function[]
local Stream = {}
Stream.__index = Stream

---@param session loopd.Session
---@param id string
---@param sink loopd.Sink
---@return loopd.Stream
function Stream.open(session, id, sink)
  local self = setmetatable({ session = session, id = id, sink = sink, due = false }, Stream)
  self.stops = {
    session:on("loopd/command/output", function(output)
      self:receive(output.command_id, { offset = output.offset, data = vim.base64.decode(output.data) })
    end),
    session:on("loopd/command/ended", function(ending)
      self:receive(ending.command_id, { ended = ending.command })
    end),
    session:on("loopd/command/restarted", function(restart)
      self:receive(restart.command_id, { copy = restart.command })
    end),
    session:on("ready", function()
      self:attach(self.shown)
    end),
  }
  async.run(self.attach, self, nil)
  return self
end

function Stream:close()
  if self.state ~= "closed" then
    self.state, self.queue = "closed", {}
    for _, stop in ipairs(self.stops) do
      stop()
    end
    self.session:tell("loopd_command_detach", { command_id = self.id })
  end
end

---@package
---@param offset? integer
function Stream:attach(offset)
  self.state, self.queue, self.waiting_bytes, self.replay_end = "attached", {}, 0, nil
  local result = self.session:call("loopd_command_attach", { command_id = self.id, offset = offset })
  if result.ok then
    -- What comes again after a lost link was never shown, so it is not a replay.
    self.replay_end = offset or result.replayEnd
    if result.notice and not self.shown then
      self.sink.late(result.notice)
    end
    self:drain_soon()
  elseif result.errorCode ~= "disconnected" and self.state ~= "closed" then
    self:close()
    say.news(result.message, vim.log.levels.WARN)
  end
end

---Runs in a fast context.
---@package
function Stream:receive(id, item)
  if id ~= self.id or self.state ~= "attached" then
    return
  end
  table.insert(self.queue, item)
  self.waiting_bytes = self.waiting_bytes + #(item.data or "")
  if self.waiting_bytes > MOST_WAITING_BYTES then
    self.state, self.queue = "flooded", { item }
    self.session:tell("loopd_command_detach", { command_id = self.id })
  end
  self:drain_soon(0)
end

---@package
---@param delay? integer
function Stream:drain_soon(delay)
  if not self.due then
    self.due = true
    vim.defer_fn(function()
      self.due = false
      async.run(self.drain, self)
    end, delay or 0)
  end
end

---@package
function Stream:drain()
  local deadline = vim.uv.hrtime() + BUSY_NANOSECONDS
  while self.replay_end and self.queue[1] do
    if vim.uv.hrtime() > deadline then
      return self:drain_soon(REST_MILLISECONDS)
    end
    self:show_slice(self.queue[1])
  end
  if self.state == "flooded" and self.replay_end then
    self.replay_end = nil
    async.sleep(FLOOD_REST_MILLISECONDS)
    if self.state == "flooded" then
      self:attach(nil)
    end
  end
end

---@package
function Stream:show_slice(item)
  if item.copy then
    self:close()
    return self.sink.restarted(item.copy)
  elseif item.ended then
    table.remove(self.queue, 1)
    return self.sink.ended(item.ended)
  end
  if self.shown and item.offset > self.shown then
    self.sink.note(("%d bytes skipped"):format(item.offset - self.shown))
  end
  local from = math.max(self.shown or 0, item.offset)
  local is_replay = from < self.replay_end
  local size = is_replay and math.min(SLICE_BYTES, self.replay_end - from) or SLICE_BYTES
  local slice = item.data:sub(from - item.offset + 1, from - item.offset + size)
  self.shown = from + #slice
  if self.shown >= item.offset + #item.data then
    table.remove(self.queue, 1)
    self.waiting_bytes = self.waiting_bytes - #item.data
  end
  if slice ~= "" then
    self.sink.write(slice, is_replay)
  end
end

return Stream
