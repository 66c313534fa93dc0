-- Checks the server and the manual's configuration against a real client, on the README's example. From the top of
-- the checkout, with Neovim 0.11 or later:
--
--   nvim --clean --headless -l cli/editors/neovim/check.lua target/debug

vim.env.PATH = vim.fn.fnamemodify(assert(arg[1], "name the folder that holds playproof"), ":p") .. ":" .. vim.env.PATH

local function wait_for(what, find)
  local found
  assert(
    vim.wait(30000, function()
      found = find()
      return found and true or false
    end, 20),
    "Neovim never showed " .. what
  )
  return found
end

local function expect(what, text, part)
  assert(text:find(part, 1, true), ("%s lacks %q:\n%s"):format(what, part, text))
  io.write(("%s:\n%s\n\n"):format(what, text))
end

local manual = table.concat(vim.fn.readfile("docs/editors.md"), "\n")
assert(load(manual:match("```lua\n(.-)```")))()

vim.cmd.edit("testdata/cluster/roles/node/templates/join.yaml.j2")
wait_for("a client", function()
  return vim.lsp.get_clients({ bufnr = 0, name = "playproof" })[1]
end)
vim.cmd.PlayproofLimit("testk8-n3")

local diagnostic = wait_for("the diagnostic", function()
  return vim.diagnostic.get(0)[1]
end)
expect("diagnostic", ("%d: %s"):format(diagnostic.lnum + 1, diagnostic.message), "6: `join_token` is undefined")

vim.fn.search("join_token")
vim.lsp.buf.hover()
local window = wait_for("the hover", function()
  return vim.b.lsp_floating_preview
end)
local lines = vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(window), 0, -1, true)
expect("hover", table.concat(lines, "\n"), "reading from testk8-m1: undefined")

local template = vim.api.nvim_get_current_buf()
vim.lsp.buf.definition()
wait_for("the definition", function()
  return vim.api.nvim_get_current_buf() ~= template
end)
local place = ("%s:%d: %s"):format(vim.fn.expand("%:."), vim.fn.line("."), vim.fn.expand("<cword>"))
expect("jump", place, "roles/control_plane/tasks/main.yml:6: join_token")

-- An edit that is never saved cures the finding.
vim.api.nvim_buf_set_lines(template, 5, 6, true, { "    token: none" })
wait_for("the cure", function()
  return #vim.diagnostic.get(template) == 0
end)
io.write("ok\n")
