# selene's view of the globals that Neovim gives a plugin.
base: lua51
globals:
  vim:
    any: true
  error:
    args:
      - type: any
      - type: number
        required: false
