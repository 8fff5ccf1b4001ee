// A Discord bot that opens a thread when mentioned, and chats there. Editing a message starts the
// chat again from that message.
//
// Start `offturn serve`, and `offturn bot discord` to have the threads renamed. Set
// ANTHROPIC_API_KEY and OFFTURN_DISCORD_TOKEN, and run: npx tsx examples/discord.ts

import Anthropic from "@anthropic-ai/sdk";
import { ChannelType, Client as Discord, type Message, type ThreadChannel } from "discord.js";
import { Client, OffturnError } from "offturn";

const PLACEHOLDER = "New chat";
const sessions = new Client();
const anthropic = new Anthropic();
const discord = new Discord({
  intents: ["Guilds", "GuildMessages", "MessageContent"],
  allowedMentions: { parse: [] },
});
const busy = new Map<string, Promise<void>>();

async function takeTurn(thread: ThreadChannel, message: Message) {
  const session = `discord:${thread.id}`;
  // Each version of a message is an event of its own. With the same id, an edit would be a repeat.
  const id = `${message.id}:${message.editedTimestamp ?? 0}`;
  if (message.editedTimestamp) {
    const undo = { session, id: `${id}:undo`, message_id: message.id };
    await sessions.ask("rewind", undo).catch((error) => {
      if (!(error instanceof OffturnError && error.code === "not_found")) throw error;
    });
  }
  const meta = { id: message.id, author: message.author.id };
  const heard = await sessions.ask("turn", {
    session,
    id,
    messages: [{ role: "user", content: message.content, meta }],
    route: { platform: "discord", thread_id: thread.id, initial_name: PLACEHOLDER },
  });
  if (heard.repeat) return;

  const context = await sessions.ask("context", { session, format: "anthropic" });
  const reply = await anthropic.messages.create({
    model: "claude-sonnet-5-5",
    max_tokens: 4096,
    cache_control: { type: "ephemeral" },
    messages: context.messages as unknown as Anthropic.MessageParam[],
  });
  await sessions.ask("turn", {
    session,
    messages: [{ role: "assistant", content: reply.content }],
    usage: reply.usage,
    context_id: context.context_id,
  });
  const text = reply.content.map((block) => (block.type === "text" ? block.text : "")).join("");
  for (const piece of text.match(/[^]{1,1000}/gu) ?? []) await thread.send(piece);
}

async function hear(message: Message) {
  if (message.author.bot || !message.content) return;
  let thread: ThreadChannel | null = message.channel.isThread() ? message.channel : message.thread;
  const isMention = message.mentions.users.has(discord.user!.id);
  if (!thread && isMention && message.channel.type === ChannelType.GuildText) {
    thread = await message.startThread({ name: PLACEHOLDER });
  }
  if (!thread || thread.ownerId !== discord.user!.id) return;

  // A thread's turns run one after another.
  const ours = thread;
  const before = busy.get(ours.id) ?? Promise.resolve();
  const turn = before.then(() => takeTurn(ours, message)).catch(console.error);
  busy.set(ours.id, turn);
  await turn;
  if (busy.get(ours.id) === turn) busy.delete(ours.id);
}

discord.on("messageCreate", (message) => hear(message).catch(console.error));
discord.on("messageUpdate", (before, after) => {
  // Discord also reports an edit when it adds a link's preview.
  if (after.content !== before.content) hear(after).catch(console.error);
});
await discord.login(process.env.OFFTURN_DISCORD_TOKEN);
