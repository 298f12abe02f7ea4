-- Problems and findings. Two folders of one repository hear the same ones, so all share a namespace.
local M = {}

local namespace = vim.api.nvim_create_namespace("loopd")

local function converted(item)
  return {
    lnum = item.range.start.line,
    col = item.range.start.character,
    end_col = item.range["end"].character,
    severity = item.severity,
    message = item.message,
    source = item.source,
    code = item.code,
  }
end

---@param session loopd.Session
function M.follow(session)
  local marked = {}

  -- Attaching is what gives a buffer the code actions; other buffers are left alone.
  local function attach(buffer)
    if marked[buffer] and session.link and vim.api.nvim_buf_is_loaded(buffer) then
      vim.lsp.buf_attach_client(buffer, session.link.client_id)
    end
  end

  session:on("textDocument/publishDiagnostics", function(params)
    local buffer = vim.uri_to_bufnr(params.uri)
    marked[buffer] = #params.diagnostics > 0 or nil
    vim.diagnostic.set(namespace, buffer, vim.tbl_map(converted, params.diagnostics))
    attach(buffer)
  end)
  session:on("ready", function()
    vim.iter(pairs(marked)):each(attach)
  end)
  session:on("lost", function()
    for buffer in pairs(marked) do
      if vim.api.nvim_buf_is_valid(buffer) then
        vim.diagnostic.reset(namespace, buffer)
      end
    end
    marked = {}
  end)
  vim.api.nvim_create_autocmd("BufReadPost", {
    group = vim.api.nvim_create_augroup("loopd.diagnostics", { clear = false }),
    callback = function(event)
      vim.schedule_wrap(attach)(event.buf)
    end,
  })
end

return M
