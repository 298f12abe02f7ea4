---@meta
-- What the server sends; docs/protocol.md describes the fields.

---@alias loopd.Args table<string, any>

---@class loopd.Node
---@field id string
---@field parent? string
---@field label string
---@field description string
---@field state string
---@field tooltip string
---@field actions string[]
---@field open? string
---@field args loopd.Args
---@field attention boolean
---@field finished boolean
---@field row? loopd.Row Added by the dashboard, with the `width` that it was drawn for.
---@field width? integer

---@class loopd.Card
---@field title string
---@field empty string
---@field actions string[]
---@field nodes loopd.Node[]
---@field by_id table<string, loopd.Node> Added by the client.

---@class loopd.Pill
---@field text string
---@field state "idle"|"running"|"waiting"|"attention"
---@field tooltip string
---@field attention integer
---@field unseen integer

---@class loopd.Binding
---@field command string
---@field target? string
---@field asks string[]
---@field more string[]
---@field needsAgent boolean
---@field confirm? string
---@field savesFirst boolean
---@field shows string

---@class loopd.Operation
---@field tool string
---@field title string
---@field params {properties: table<string, table>, required?: string[]}
---@field binding loopd.Binding

---@class loopd.Document
---@field id string
---@field title string
---@field language string
---@field text string
---@field nextOffset? integer
