-- The user's files: reloading what workers edit, and telling the guard what the user saves.
local M = {}

local SETTLE_MILLISECONDS = 100

---The loaded buffers that hold files, and their paths with links resolved. A file may be missing.
---@return table<integer, string>
local function file_buffers()
  local paths = {}
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    local name = vim.api.nvim_buf_get_name(buffer)
    if vim.api.nvim_buf_is_loaded(buffer) and vim.bo[buffer].buftype == "" and vim.startswith(name, "/") then
      paths[buffer] = vim.uv.fs_realpath(name) or vim.fn.resolve(name)
    end
  end
  return paths
end

---Those that hold the buffers' files, and those above them in the project, which tell when one comes back.
---Folders are watched, not files, because many tools save by renaming.
---@param cwd string
---@return string[] folders Each after its parent.
local function folders_to_watch(cwd)
  local project, wanted = vim.fs.root(cwd, ".git") or cwd, {}
  for _, path in pairs(file_buffers()) do
    local folder = vim.fs.dirname(path)
    wanted[folder] = true
    while vim.startswith(folder, project .. "/") do
      folder = vim.fs.dirname(folder)
      wanted[folder] = true
    end
  end
  local folders = vim.tbl_keys(wanted)
  table.sort(folders)
  return folders
end

local function reload()
  for buffer, path in pairs(file_buffers()) do
    local autoread = vim.api.nvim_buf_call(buffer, function()
      return vim.o.autoread
    end)
    if autoread and not vim.bo[buffer].modified and vim.uv.fs_stat(path) then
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
  local watchers, due, stale = {}, false, false
  local watch

  local function reload_soon()
    if not due then
      due = true
      vim.defer_fn(function()
        due = false
        if stale then
          watch()
        end
        reload()
      end, SETTLE_MILLISECONDS)
    end
  end

  function watch()
    local folders = session.state == "ready" and folders_to_watch(session.folder) or {}
    for folder, watcher in pairs(watchers) do
      if stale or not vim.list_contains(folders, folder) then
        watcher:close()
        watchers[folder] = nil
      end
    end
    stale = false
    for _, folder in ipairs(folders) do
      if not watchers[folder] then
        watchers[folder] = assert(vim.uv.new_fs_event())
        watchers[folder]:start(folder, {}, function(_, name)
          -- A watcher stays with a folder that is deleted or moved, and can't start on a missing one.
          stale = stale or not name or watchers[vim.fs.joinpath(folder, name)] ~= nil
          reload_soon()
        end)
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
