-- Buffers that hold no file, and the windows that show them.
local text = require("loopd.text")

local M = {}

local SPLITS = { tab = "tab split", split = "botright split", vsplit = "botright vsplit" }
local PLAIN = {
  number = false,
  relativenumber = false,
  signcolumn = "no",
  statuscolumn = "",
  foldcolumn = "0",
  colorcolumn = "",
  foldenable = false,
  spell = false,
  list = false,
  winfixbuf = false,
}

---A read-only buffer that goes when its last window does.
---@param title? string
---@return integer
function M.buffer(title)
  local buffer = vim.api.nvim_create_buf(false, true)
  for name, value in pairs({ bufhidden = "wipe", modifiable = false, modeline = false, undolevels = -1 }) do
    vim.bo[buffer][name] = value
  end
  if title then
    local name = "loopd: " .. text.fit(text.one_line(title), 60):gsub("/", "∕")
    vim.api.nvim_buf_set_name(buffer, vim.fn.bufexists(name) == 0 and name or ("%s (%d)"):format(name, buffer))
  end
  return buffer
end

---@param buffer integer
---@param first integer
---@param last integer
---@param lines string[]
function M.set_lines(buffer, first, last, lines)
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, first, last, false, lines)
  vim.bo[buffer].modifiable = false
end

---For the buffer that the window shows now, which gets no margins.
---@param window integer
---@param ... table<string, any>
function M.set_options(window, ...)
  for name, value in pairs(vim.tbl_extend("force", PLAIN, ...)) do
    vim.api.nvim_set_option_value(name, value, { win = window, scope = "local" })
  end
end

---Sets the bar above every window that shows the buffer.
---@param buffer integer
---@param title string
---@param keys string
function M.label(buffer, title, keys)
  local bar = (" %s %%<%%=%%#LoopdMuted#%s "):format(text.for_statusline(title), text.for_statusline(keys))
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    vim.wo[window][0].winbar = bar
  end
end

---@param buffer integer
---@param modes string|string[]
---@param keys table<string, function>
function M.map(buffer, modes, keys)
  for key, action in pairs(keys) do
    vim.keymap.set(modes, key, function()
      require("loopd.async").run(action)
    end, { buffer = buffer, nowait = true })
  end
end

---@param buffer integer
---@param callback function
function M.when_gone(buffer, callback)
  vim.api.nvim_create_autocmd("BufUnload", { buffer = buffer, once = true, callback = callback })
end

---Closes the dashboard, and returns a function that goes back to where the user was.
---@return fun()
function M.leave_dashboard()
  local dashboard = package.loaded["loopd.dashboard"]
  local reopen = dashboard and dashboard.close()
  local origin = vim.api.nvim_get_current_win()
  return function()
    if vim.api.nvim_win_is_valid(origin) then
      vim.api.nvim_set_current_win(origin)
    end
    if reopen then
      reopen()
    end
  end
end

---@param layout loopd.Layout
function M.split(layout)
  local ok = pcall(vim.api.nvim_command, SPLITS[layout])
  if not ok then
    require("loopd.async").fail("There is no room for another window here.")
  end
end

---Shows the buffer in a new window.
---@param buffer integer
---@param layout loopd.Layout
---@param options table<string, any>
function M.open(buffer, layout, options)
  require("loopd.looks")
  M.split(layout)
  vim.wo.winfixbuf = false
  vim.api.nvim_win_set_buf(0, buffer)
  M.set_options(0, options)
end

---Goes to a window that shows the buffer, if there is one.
---@param buffer? integer
---@return boolean
function M.reveal(buffer)
  local window = buffer and vim.fn.win_findbuf(buffer)[1]
  if window then
    vim.api.nvim_set_current_win(window)
  end
  return window ~= nil
end

---Closes the buffers and their windows.
---@param ... integer
function M.wipe(...)
  for _, buffer in ipairs({ ... }) do
    if vim.api.nvim_buf_is_valid(buffer) then
      vim.api.nvim_buf_delete(buffer, { force = true })
    end
  end
end

return M
