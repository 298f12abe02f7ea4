-- Changes in Neovim's own diff mode, in a tab page, one file at a time.
local async = require("loopd.async")
local prompts = require("loopd.prompts")
local text = require("loopd.text")
local windows = require("loopd.windows")

local M = {}

local function fill(buffer, path, content)
  if not vim.api.nvim_buf_is_valid(buffer) then
    return
  end
  local lines = text.lines((content or "[binary, or too large to show]"):gsub("\r?\n$", ""):gsub("\r\n", "\n"))
  windows.set_lines(buffer, 0, -1, lines)
  vim.bo[buffer].filetype = vim.filetype.match({ filename = path, contents = lines }) or ""
  vim.api.nvim_buf_call(buffer, vim.cmd.diffthis)
end

---@param diff {title: string, files: {path: string, status: string, before?: string, after?: string}[]}
function M.open(diff)
  local files, index = diff.files, 1
  if #files == 0 then
    async.quit(diff.title .. ": no file changed.")
  end
  local go_back = windows.leave_dashboard()
  local before, after = windows.buffer("before"), windows.buffer("after")
  windows.open(before, "tab", { number = true })
  windows.open(after, "vsplit", { number = true })

  local function show(wanted)
    index = (wanted - 1) % #files + 1
    local file = files[index]
    fill(before, file.path, file.before)
    fill(after, file.path, file.after)
    windows.label(before, ("%s (%s)"):format(file.path, file.status), ("%d/%d"):format(index, #files))
    windows.label(after, "", #files > 1 and "]f next file  gf list  q close" or "q close")
    vim.cmd.diffupdate()
    windows.reveal(after)
    if vim.fn.diff_filler(1) > 0 and windows.reveal(before) then
      vim.cmd("normal! gg") -- lines deleted from the top can be reached only from this side
    else
      vim.cmd("silent! normal! gg" .. (vim.fn.diff_hlID(1, 1) == 0 and "]c" or ""))
    end
  end

  for _, buffer in ipairs({ before, after }) do
    windows.map(buffer, "n", {
      ["]f"] = function()
        show(index + 1)
      end,
      ["[f"] = function()
        show(index - 1)
      end,
      gf = function()
        show(prompts.select(diff.title, vim.fn.range(1, #files), function(number)
          return prompts.labelled({ label = files[number].path, description = files[number].status })
        end))
      end,
      q = function()
        windows.wipe(before, after)
        go_back()
      end,
    })
  end
  show(1)
end

return M
