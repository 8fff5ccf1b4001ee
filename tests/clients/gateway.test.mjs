// Runs against the packed client and a real API. test_typescript.py starts both.

import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { after, test } from "node:test";
import { Client } from "offturn";

const { API_PORT: port, API_TOKEN: token } = process.env;
const say = (content) => [{ role: "user", content }];

/** A relay to the API whose connections a test can cut, and whose next reply it can lose. */
async function relay() {
  const sockets = new Set();
  const line = { losesReply: false, cut: () => sockets.forEach((socket) => socket.destroy()) };
  const server = net.createServer((near) => {
    const far = net.connect(port, "127.0.0.1");
    for (const socket of [near, far]) sockets.add(socket.on("error", () => {}));
    near.pipe(far);
    far.on("data", (data) => {
      if (line.losesReply) line.cut();
      else near.write(data);
      line.losesReply = false;
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  after(() => (server.close(), line.cut()));
  return [new Client({ url: `http://127.0.0.1:${server.address().port}`, token }), line];
}

const client = new Client({ url: `http://127.0.0.1:${port}/`, token });

test("a turn comes back in the context, and refusals carry their code", async () => {
  await client.send("turn", { session: "a/b ☀", messages: say("Plan Oslo") });
  assert.deepEqual((await client.ask("context", { session: "a/b ☀" })).messages, say("Plan Oslo"));
  await assert.rejects(client.ask("get", { session: "none" }), { code: "not_found" });
  const stranger = new Client({ url: `http://127.0.0.1:${port}` });
  await assert.rejects(stranger.subscribe(), { code: "unauthorized" });
});

test("a turn whose reply is lost is sent again and applies once", async () => {
  const [relayed, line] = await relay();
  line.losesReply = true;
  await relayed.ask("turn", { session: "lost", messages: say("Once") });
  assert.deepEqual((await client.ask("get", { session: "lost" })).messages, say("Once"));
});

test("a call keeps to its timeout", async () => {
  const silent = net.createServer((socket) => after(() => socket.destroy()));
  await once(silent.listen(0, "127.0.0.1"), "listening");
  const waiting = new Client({ url: `http://127.0.0.1:${silent.address().port}`, timeout: 0.2 });
  await assert.rejects(waiting.ask("get", { session: "s", id: "7" }), {
    code: "no_reply",
    details: { event_id: "7" },
  });
  silent.close();
});

for (const session of ["resumed", undefined]) {
  test(`updates of ${session ?? "all"} resume after a cut and after a restart`, async () => {
    const [relayed, line] = await relay();
    const rename = (title) => client.ask("rename", { session: session ?? "other", title });
    const updates = await relayed.subscribe({ session });
    line.cut();
    await rename("Één");
    const titles = [];
    for await (const update of updates) {
      titles.push(update.title);
      if (titles.length === 2) break;
      line.cut();
      await rename("Two");
    }
    await rename("Three");
    for await (const update of await client.subscribe({ session, after: updates.position })) {
      titles.push(update.title);
      break;
    }
    assert.deepEqual(titles, ["Één", "Two", "Three"]);
  });
}

test("a tenant has sessions and updates of its own, by its token or by name", async () => {
  const url = `http://127.0.0.1:${port}`;
  const byToken = new Client({ url, token: process.env.TENANT_TOKEN });
  const byName = new Client({ url, token, tenant: "acme" });
  const updates = await byName.subscribe({ session: "ticket" });
  await client.ask("turn", { session: "ticket", messages: say("Default") });
  await byToken.ask("turn", { session: "ticket", messages: say("Payroll") });
  assert.deepEqual((await byName.ask("get", { session: "ticket" })).messages, say("Payroll"));
  for await (const update of updates) {
    assert.equal(update.title, "Payroll");
    break;
  }
});

test("a session is erased in part, moved to another owner and costed", async () => {
  const session = "moving";
  await client.ask("sync", { session, owner: "anna", messages: say("My pin is zanzibar") });
  assert.equal((await client.ask("erase", { session, message_ids: ["m1"] })).erased, 1);
  await client.ask("configure", { session, new_owner: "boris" });
  const fields = { session, owner: "boris", messages: say("My pin is zanzibar") };
  const { context } = await client.ask("sync", { ...fields, want_context: true });
  assert.doesNotMatch(JSON.stringify(context.messages), /zanzibar/);
  assert.ok(Array.isArray((await client.ask("costs", { since: 0, by: "day" })).groups));
});
