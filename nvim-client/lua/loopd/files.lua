-- The user's files: reloading what workers edit, and telling the guard what the user saves.
local M = {}

local SETTLE_MILLISECONDS = 100

---The loaded buffers that hold files, and their paths with links resolved.
---@return table<integer, string>
local function file_buffers()
  local paths = {}
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    if vim.api.nvim_buf_is_loaded(buffer) and vim.bo[buffer].buftype == "" then
      paths[buffer] = vim.uv.fs_realpath(vim.api.nvim_buf_get_name(buffer))
    end
  end
  return paths
end

local function reload()
  for buffer in pairs(file_buffers()) do
    local autoread = vim.api.nvim_buf_call(buffer, function()
      return vim.o.autoread
    end)
    if autoread and not vim.bo[buffer].modified then
      vim.cmd("silent! checktime " .. buffer)
    end
  end
end

---@param folder string
---@return integer[]
function M.unsaved(folder)
  local buffers = {}
  for _, info in ipairs(vim.fn.getbufinfo({ bufmodified = 1 })) do
    if vim.bo[info.bufnr].buftype == "" and vim.startswith(info.name, folder .. "/") then
      table.insert(buffers, info.bufnr)
    end
  end
  return buffers
end

---@param session loopd.Session
function M.follow(session)
  local watchers, due = {}, false

  local function reload_soon()
    if not due then
      due = true
      vim.defer_fn(function()
        due = false
        reload()
      end, SETTLE_MILLISECONDS)
    end
  end

  -- Folders are watched, not files, because many tools save by renaming.
  local function watch()
    local wanted = {}
    for _, path in pairs(session.state == "ready" and file_buffers() or {}) do
      wanted[vim.fs.dirname(path)] = true
    end
    for folder, watcher in pairs(watchers) do
      if not wanted[folder] then
        watcher:close()
        watchers[folder] = nil
      end
    end
    for folder in pairs(wanted) do
      if not watchers[folder] then
        watchers[folder] = assert(vim.uv.new_fs_event())
        watchers[folder]:start(folder, {}, reload_soon)
      end
    end
  end

  session:on("ready", watch)
  session:on("ready", reload_soon)
  session:on("lost", watch)
  local group = vim.api.nvim_create_augroup("loopd.files", { clear = false })
  vim.api.nvim_create_autocmd({ "BufReadPost", "BufWritePost", "BufUnload" }, {
    group = group,
    callback = vim.schedule_wrap(watch),
  })
  vim.api.nvim_create_autocmd("BufWritePost", {
    group = group,
    callback = function(event)
      if session.link then
        session.link:notify("textDocument/didSave", { textDocument = { uri = vim.uri_from_fname(event.match) } })
      end
    end,
  })
end

return M
