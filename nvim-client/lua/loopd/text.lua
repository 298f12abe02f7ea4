local M = {}

M.width = vim.api.nvim_strwidth

---@param text string
---@return string
function M.one_line(text)
  return text:find("%c") and vim.trim((text:gsub("%s*%c[%c%s]*", " "))) or text
end

---Cuts a line to at most `width` cells.
---@param text string
---@param width integer
---@return string
function M.fit(text, width)
  if M.width(text) <= width then
    return text
  end
  for length = width - 1, 1, -1 do
    local start = vim.fn.strcharpart(text, 0, length, true)
    if M.width(start) < width then
      return start .. "…"
    end
  end
  return ""
end

---A statusline or window bar evaluates `%{...}`, and agents write some of our text.
---@param text string
---@return string
function M.for_statusline(text)
  return (M.one_line(text):gsub("%%", "%%%%"))
end

---@param text string
---@return string[]
function M.lines(text)
  return vim.split(text, "\n", { plain = true })
end

---@param names string[]
---@param start string
---@return string[]
function M.starting_with(names, start)
  return vim.tbl_filter(function(name)
    return vim.startswith(name, start)
  end, names)
end

return M
