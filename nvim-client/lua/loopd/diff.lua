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

---@param session loopd.Session
---@param diff {title: string, files: {path: string, status: string, before?: string, after?: string}[]}
---@param subject? string The loop or goal whose changes they are.
function M.open(session, diff, subject)
  local files, index = diff.files, 1
  local loop = session.cards.progress and session.cards.progress.by_id[subject or ""]
  local takes_remarks = loop and vim.list_contains(loop.actions, "task_create")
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
    local keys = (takes_remarks and "r remark  " or "") .. (#files > 1 and "]f next  gf list  " or "")
    windows.label(after, "", keys .. "q close")
    vim.cmd.diffupdate()
    windows.reveal(after)
    if vim.fn.diff_filler(1) > 0 and windows.reveal(before) then
      vim.cmd("normal! gg") -- lines deleted from the top can be reached only from this side
    else
      vim.cmd("silent! normal! gg" .. (vim.fn.diff_hlID(1, 1) == 0 and "]c" or ""))
    end
  end

  local function remark()
    if not takes_remarks then
      async.quit("Only a loop that can go on takes remarks.")
    end
    windows.reveal(after) -- diff mode keeps its cursor on the matching line
    local place = { path = files[index].path, line = vim.fn.line("."), quote = vim.fn.getline(".") }
    local offered = vim.tbl_extend("force", place, { loop_id = subject })
    require("loopd.operation").run(session, "add_remark", { offered = offered })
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
      r = remark,
      q = function()
        windows.wipe(before, after)
        go_back()
      end,
    })
  end
  show(1)
end

return M
