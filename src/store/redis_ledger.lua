-- All of a Redis store that changes. Each call is one step, named by its first argument. docs/formats.md lists the keys.
-- Past the state's key, a step takes its keys and arguments in the order in which it asks for them.
local state, keys_taken, arguments_taken = KEYS[1], 1, 1

local function key()
  keys_taken = keys_taken + 1
  return KEYS[keys_taken]
end

local function argument()
  arguments_taken = arguments_taken + 1
  return ARGV[arguments_taken]
end

local function count() return tonumber(argument()) end
local function digits(number) return string.format('%.0f', number) end
local function get(field) return tonumber(redis.call('HGET', state, field)) or 0 end

-- Revisions follow the clock, so that a server which has lost its last writes never gives one out again.
local function revise(appender)
  local last, now = get('revision'), redis.call('TIME')
  local revision = digits(math.max(last + 1, now[1] * 1000000 + now[2]))
  if redis.call('HGET', state, 'appender') ~= appender then
    redis.call('HSET', state, 'appender', appender, 'since', digits(last))
  end
  redis.call('HSET', state, 'revision', revision)
  return revision
end

local function set_note(notes, name, value)
  if value == '' then redis.call('HDEL', notes, name) else redis.call('HSET', notes, name, value) end
end

local steps = {}

function steps.create()
  if redis.call('HSETNX', state, 'version', argument()) == 1 then revise('') end
  return redis.call('HGET', state, 'version')
end

-- Returns the claims in runs that each fit Lua's stack, and the number and contents of each that is held already.
local function take_claims()
  local runs, held, seen = {}, {'held'}, 0
  for i = 1, count() do
    local run = {hours = key(), claims = key(), hour = argument(), size = count()}
    run.first = arguments_taken + 1
    arguments_taken = arguments_taken + 2 * run.size
    local identities = {}
    for j = 1, run.size do identities[j] = ARGV[run.first + 2 * j - 2] end
    for j, contents in ipairs(redis.call('HMGET', run.claims, unpack(identities))) do
      if contents then
        held[#held + 1] = seen + j - 1
        held[#held + 1] = contents
      end
    end
    runs[i], seen = run, seen + run.size
  end
  return runs, held
end

function steps.append()
  local receipt, bookmarks, notices = key(), key(), key()
  local appender, summary, replayable_for = argument(), argument(), count()
  local first_summary = replayable_for > 0 and redis.call('GET', receipt)
  if first_summary then
    revise(appender) -- Gives the caller a write to wait for, which comes after the first.
    return {'replay', first_summary}
  end
  local moves = {}
  for _ = 1, count() do
    local name, expected = argument(), argument()
    if (redis.call('HGET', bookmarks, name) or '') ~= expected then return {'stale'} end
    moves[name] = argument()
  end
  local runs, held = take_claims()
  if #held > 1 then return held end
  if argument() ~= 'store' then return {'unheld'} end

  -- A server that is out of memory refuses only a script's first write, so the rest cannot fail half-way.
  local revision = revise(appender)
  for name, value in pairs(moves) do set_note(bookmarks, name, value) end
  for _, run in ipairs(runs) do
    redis.call('HSET', run.claims, unpack(ARGV, run.first, run.first + 2 * run.size - 1))
    redis.call('ZADD', run.hours, run.hour, run.claims)
  end
  for _ = 1, count() do set_note(notices, argument(), argument()) end
  for _ = 1, count() do
    local position = digits(redis.call('HINCRBY', state, 'end:' .. argument(), 1) - 1)
    redis.call('HSET', key(), position, argument(), 'stamp:' .. position, revision)
  end
  if replayable_for > 0 then redis.call('SET', receipt, summary, 'EX', replayable_for) end
  return {'stored'}
end

function steps.read_log()
  local log, notices, source = key(), key(), argument()
  local position, to, bytes_left = count(), count(), count()
  local first, last = get('first:' .. source), get('end:' .. source)
  local function stamp()
    local revision = redis.call('HGET', log, 'stamp:' .. digits(position - 1))
    return revision and digits(revision + get('purges'))
  end
  local stamp_before, entries = stamp(), {}
  while position >= first and position < math.min(to, last) and bytes_left > 0 do
    local entry = redis.call('HGET', log, digits(position))
    if not entry then return redis.error_reply('the log of source ' .. source .. ' has lost entries') end
    entries[#entries + 1] = entry
    position, bytes_left = position + 1, bytes_left - #entry
  end
  return {first, last, stamp_before, stamp(), redis.call('HGETALL', notices), entries}
end

-- Returns the new generation's number and the current one's, or nothing while another load holds the lease.
function steps.begin_load()
  local lease, generations = key(), key()
  local shards, lease_time = argument(), argument()
  if redis.call('EXISTS', lease) == 1 then return false end
  local number = revise('')
  redis.call('SET', lease, number, 'PX', lease_time)
  redis.call('HSET', state, 'loading', number)
  redis.call('HSET', generations, number, shards)
  return {number, redis.call('HMGET', state, 'generation', 'manifest'), redis.call('HGETALL', generations)}
end

-- A load whose lease ran out may go on, unless another has begun since. A time of 0 ends the lease.
function steps.hold_lease()
  local lease, number, lease_time = key(), argument(), count()
  if redis.call('HGET', state, 'loading') ~= number then return 0 end
  if lease_time > 0 then
    redis.call('SET', lease, number, 'PX', lease_time)
  else
    redis.call('DEL', lease)
    redis.call('HDEL', state, 'loading') -- A swap that is still on its way must not land now.
  end
  return 1
end

function steps.swap()
  local number = argument()
  if redis.call('HGET', state, 'loading') ~= number then return 0 end
  revise('')
  redis.call('HSET', state, 'generation', number, 'shards', argument(), 'manifest', argument())
  for _ = 1, count() do
    local first = 'first:' .. argument()
    redis.call('HSET', state, first, digits(math.max(get(first), count())))
  end
  return 1
end

-- Frees some of a log's trimmed entries, and returns how many.
function steps.sweep()
  local log, source = key(), argument()
  local from = get('swept:' .. source)
  local to = math.min(get('first:' .. source), from + count())
  for position = from, to - 1 do redis.call('HDEL', log, digits(position), 'stamp:' .. digits(position)) end
  redis.call('HSET', state, 'swept:' .. source, digits(to))
  return to - from
end

function steps.replace()
  local log = key()
  for _ = 1, count() do
    local position, entry = argument(), argument()
    if redis.call('HEXISTS', log, position) == 1 then redis.call('HSET', log, position, entry) end
  end
  return revise('')
end

function steps.count_purge()
  redis.call('HINCRBY', state, 'purges', 1)
  return revise('')
end

if ARGV[1] ~= 'create' and get('version') == 0 then
  return redis.error_reply('the store has vanished from the server')
end
return steps[ARGV[1]]()
