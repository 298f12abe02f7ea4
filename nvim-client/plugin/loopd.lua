if vim.g.loaded_loopd then
  return
end
vim.g.loaded_loopd = true

vim.api.nvim_create_user_command("Loopd", function(invocation)
  require("loopd").command(invocation.args, invocation.smods)
end, {
  nargs = "*",
  desc = "Loopd's dashboard, or one of its operations",
  complete = function(_, line, position)
    return require("loopd").complete(line:sub(1, position))
  end,
})

vim.api.nvim_set_keymap("n", "<Plug>(loopd)", "<Cmd>Loopd<CR>", { noremap = true })
for name in ("loops goals commands inbox start goal-start new terminal answer chat"):gmatch("%S+") do
  vim.api.nvim_set_keymap("n", "<Plug>(loopd-" .. name .. ")", "<Cmd>Loopd " .. name .. "<CR>", { noremap = true })
end
