// Titles a session and fetches its context with nothing but the wire contract.
//
//   OFFTURN_REDIS_URL=redis://127.0.0.1:6379/0 node examples/wire.mjs "Plan a trip to Oslo"
//
// A real gateway would use a Redis package in place of `connect`, which has no TLS or reconnects.

import { randomUUID } from "node:crypto";
import { createConnection } from "node:net";
import { gzipSync } from "node:zlib";

const url = new URL(process.env.OFFTURN_REDIS_URL ?? "redis://127.0.0.1:6379/0");
const prefix = process.env.OFFTURN_PREFIX ?? "offturn";
const session = `node-${randomUUID()}`;
const content = process.argv[2] ?? "Plan a trip to Oslo";

const [redis, listener] = [await connect(), await connect()];
const lanes = Number((await redis.call("GET", `${prefix}:lanes`)) ?? 16);

function send(type, fields) {
  const event = JSON.stringify({ id: randomUUID(), type, session, ...fields });
  return redis.call("XADD", `${prefix}:events:${crc32(session) % lanes}`, "*", "event", event);
}

async function ask(type, fields) {
  const token = randomUUID();
  await send(type, { ...fields, reply_to: token });
  const popped = await redis.call("BLPOP", `${prefix}:reply:${token}`, 30);
  if (!popped) throw new Error("No worker answered.");
  const reply = JSON.parse(popped[1]);
  if (!reply.ok) throw new Error(`${reply.error.code}: ${reply.error.message}`);
  return reply;
}

await listener.call("SUBSCRIBE", `${prefix}:updates:${session}`);
await send("turn", { messages: [{ role: "user", content }] });
const context = await ask("context", { format: "openai" });
console.log(`context: ${JSON.stringify(context.messages)}`);

// Print the updates so far. They can come twice, so go by `seq`.
const { seq } = await ask("get", { limit: 1 });
for (const seen = new Set(); seen.size < seq; ) {
  const update = JSON.parse((await listener.read())[2]);
  if (update.type === "title" && !seen.has(update.seq)) {
    console.log(`title: ${update.title} (${update.source})`);
  }
  seen.add(update.seq);
}
redis.close();
listener.close();

// Node before 20.15 has no zlib.crc32, but gzip's trailer holds the same checksum.
function crc32(text) {
  return gzipSync(text).subarray(-8).readUInt32LE();
}

async function connect() {
  const socket = createConnection(Number(url.port || 6379), url.hostname);
  const chunks = socket[Symbol.asyncIterator]();
  let buffer = Buffer.alloc(0);

  async function take(length) {
    const end = () => length ?? buffer.indexOf("\r\n");
    while (end() < 0 || buffer.length < end() + 2) {
      const { value, done } = await chunks.next();
      if (done) throw new Error("Redis closed the connection.");
      buffer = Buffer.concat([buffer, value]);
    }
    const text = buffer.toString("utf8", 0, end());
    buffer = buffer.subarray(end() + 2);
    return text;
  }

  async function read() {
    const line = await take();
    const [kind, rest] = [line[0], line.slice(1)];
    if (kind === "-") throw new Error(rest);
    if (kind !== "$" && kind !== "*") return rest;
    if (rest === "-1") return null;
    if (kind === "$") return take(Number(rest));
    const items = [];
    while (items.length < Number(rest)) items.push(await read());
    return items;
  }

  function call(...words) {
    const bulk = words.map(String).map((word) => `$${Buffer.byteLength(word)}\r\n${word}\r\n`);
    socket.write(`*${words.length}\r\n${bulk.join("")}`);
    return read();
  }

  if (url.password) {
    await call("AUTH", ...[url.username || "default", url.password].map(decodeURIComponent));
  }
  await call("SELECT", url.pathname.slice(1) || 0);
  return { call, read, close: () => socket.destroy() };
}
