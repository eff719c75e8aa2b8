-- A tour of Lua's libraries, and of two that Debian packages: dkjson and Penlight.
local json, pretty, stringx = require "dkjson", require "pl.pretty", require "pl.stringx"
local List, template, lexer = require "pl.List", require "pl.template", require "pl.lexer"

local records = {}
for i = 1, 300 do
  records[i] = {id = i, name = ("item %03d é"):format(i), weight = math.sqrt(i) * 10 ^ (i % 7 - 3), tags = {i % 2 == 0, i % 5}}
end
local text = json.encode(records, {keyorder = {"id", "name", "weight", "tags"}})
print(#text, text:sub(1, 300), json.decode(text)[299].weight, select(3, json.decode("[1, 2,")))
print(pretty.write(List.range(1, 20):filter(function(n) return n % 3 == 0 end):map(math.log), ""))
print(template.substitute("# for i = 1, 3 do\n$(i): $(title(word))\n# end\n", {word = "two words", title = stringx.title}))

local source = assert(io.open(package.searchpath("dkjson", package.path))):read "a"
local counts, kinds = {}, {}
for kind in lexer.lua(source) do counts[kind] = (counts[kind] or 0) + 1 end
for kind in pairs(counts) do kinds[#kinds + 1] = kind end
table.sort(kinds)
for _, kind in ipairs(kinds) do print(kind, counts[kind]) end

-- Errors and coroutines use setjmp.
local function primes()
  return coroutine.wrap(function()
    local composite = {}
    for n = 2, 30000 do
      if not composite[n] then
        coroutine.yield(n)
        for multiple = n * n, 30000, n do composite[multiple] = true end
      end
    end
  end)
end
local sum = 0
for prime in primes() do sum = sum + prime end
print(sum, pcall(error, "plain", 0))
print(select(2, pcall(string.rep)), select(2, load "x = = 1"))
local function endless() return 1 + endless() end
print((select(2, pcall(endless)):gsub(".*: ", "")))
do local guard <close> = setmetatable({}, {__close = function() print "closed" end}) end

for _, name in ipairs {"sin", "cos", "tan", "asin", "acos", "atan", "exp", "log", "sqrt"} do
  print(name, ("%.15g %a"):format(math[name](0.6), math[name](0.25)))
end
math.randomseed(7)
print(math.random(1000), 7 // 2, 7.5 % 2, math.maxinteger, tonumber "0x1p4", 1e308 * 10, ("%5.1f|%-8x|%q"):format(2.25, 255, 1 / 3))
print(string.unpack("<i2dz", string.pack("<i2dz", -2, 0.5, "z")), utf8.len "héllo", ("a1 B2\t"):gsub("[%u%s%d]", "<%0>"))

local file = assert(io.open("data", "w+"))
for i = 1, 2000 do file:write(i, " ", i / 8, "\n") end
file:seek "set"
print(file:read("n", "n", "l", "L", 5), file:seek "end", file:close())
local total = 0
for line in io.lines "data" do total = total + #line end
print(total, os.rename("data", "moved"), os.remove "moved", os.remove "moved")
print(io.read("n", "l", "a"))
print(os.date("%Y-%m-%d %H:%M %Z", 1700000000), os.time {year = 2020, month = 7, day = 4}, os.getenv "TZ", os.clock() >= 0)
print(io.popen("echo from a child"):read "a", os.execute "exit 3")
print "done"
