"""The Redis scripts behind `Lanes`. Each is one atomic step."""

# Each worker works out its share from the list of the living, lets go of the rest, and takes a
# lane only when its last holder has let go or died. The clock is Redis's own.
BEAT = """
local workers_key, count_key, limits_key, marks_key = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local me, lease, stem, count = ARGV[1], tonumber(ARGV[2]), ARGV[5], #KEYS - 4
local time = redis.call('TIME')
local now = tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000)
redis.call('ZREMRANGEBYSCORE', workers_key, '-inf', now)
if lease > 0 then redis.call('ZADD', workers_key, now + lease, me)
else redis.call('ZREM', workers_key, me) end
redis.call('HSET', limits_key, 'lane_length', ARGV[3], 'event_bytes', ARGV[4])

local function lanes_with_entries(first, beyond)
  local names, found = {}, {}
  for lane = first, beyond - 1 do table.insert(names, stem .. lane) end
  if #names == 0 or redis.call('EXISTS', unpack(names)) == 0 then return found end
  for lane = first, beyond - 1 do
    if redis.call('XLEN', stem .. lane) > 0 then table.insert(found, lane) end
  end
  return found
end

local was_guessed = redis.call('SET', count_key, count, 'NX')
local agreed = tonumber(redis.call('GET', count_key))
if redis.call('EXISTS', marks_key) == 0
    and (was_guessed or #lanes_with_entries(agreed, tonumber(ARGV[6])) > 0) then
  for _, lane in ipairs(lanes_with_entries(0, tonumber(ARGV[7]))) do
    local last = redis.call('XREVRANGE', stem .. lane, '+', '-', 'COUNT', 1)[1]
    redis.call('HSET', marks_key, lane, last[1])
  end
end

local workers, held = redis.call('ZRANGE', workers_key, 0, -1), {}
table.sort(workers)
for lane = 0, count - 1 do
  local key = KEYS[lane + 5]
  local holder = redis.call('GET', key)
  if lease > 0 and workers[lane % #workers + 1] == me then
    if not holder or holder == me then
      redis.call('SET', key, me, 'PX', ARGV[2])
      table.insert(held, lane)
    end
  elseif holder == me then
    redis.call('DEL', key)
  end
end
return held
"""

# XREAD cannot stop at a number of bytes. `take` adds an entry to the batch, or only the start of
# one that is too large to read, and says whether the batch is full.
_TAKE = """
local room, bytes, found = tonumber(ARGV[1]), tonumber(ARGV[2]), {}
local function take(lane, entry)
  local fields, event = entry[2], false
  for i = 1, #fields, 2 do
    if fields[i] == 'event' then event = fields[i + 1] end
  end
  local size = #(event or '')
  if size > tonumber(ARGV[3]) then event = string.sub(event, 1, ARGV[4]) end
  table.insert(found, {lane, entry[1], event, size})
  room, bytes = room - 1, bytes - size
  return room <= 0 or bytes <= 0
end
"""

# This takes a few entries from each lane in turn.
READ = f"""{_TAKE}
if redis.call('EXISTS', KEYS[1]) == 0 or redis.call('EXISTS', KEYS[2]) == 1 then return false end
local after, busy = {{unpack(ARGV, 5)}}, true
while busy do
  busy = false
  for k = 1, #KEYS - 2 do
    if after[k] then
      local entries = redis.call('XRANGE', KEYS[k + 2], '(' .. after[k], '+', 'COUNT', 8)
      for _, entry in ipairs(entries) do
        if take(k, entry) then return found end
      end
      after[k] = #entries == 8 and entries[8][1]
      busy = busy or #entries == 8
    end
  end
end
return found
"""

READ_AGAIN = """
local found = {}
for i, lane in ipairs(KEYS) do
  local entry = redis.call('XRANGE', lane, ARGV[i], ARGV[i])[1]
  found[i] = entry ~= nil and ''
  for at = 1, entry and #entry[2] or 0, 2 do
    if entry[2][at] == 'event' then found[i] = entry[2][at + 1] end
  end
end
return found
"""

# An entry's id begins with its time of arrival, so merging the lanes by id restores the order.
RESCUE = f"""{_TAKE}
local marks, heads = redis.call('HGETALL', KEYS[1]), {{}}
local function advance(i, from)
  local entry = redis.call('XRANGE', ARGV[5] .. marks[i], from, marks[i + 1], 'COUNT', 1)[1]
  heads[i] = entry and {{entry = entry, time = tonumber(string.match(entry[1], '%d+'))}}
end
for i = 1, #marks, 2 do advance(i, '-') end
while true do
  local oldest
  for i, head in pairs(heads) do
    if not oldest or head.time < heads[oldest].time then oldest = i end
  end
  if not oldest or take(marks[oldest], heads[oldest].entry) then break end
  advance(oldest, '(' .. heads[oldest].entry[1])
end
if #found == 0 then redis.call('DEL', KEYS[1]) end
return found
"""
