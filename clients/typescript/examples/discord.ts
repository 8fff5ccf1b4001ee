// A Discord bot that opens a thread when mentioned, and chats there. Editing a message starts the
// chat again from that message. In a group, an edit changes that message alone.
//
// Start `offturn serve`, and `offturn bot discord` to have the threads renamed. Set
// ANTHROPIC_API_KEY, OFFTURN_DISCORD_TOKEN and OFFTURN_API_TOKEN (`offturn token` prints it),
// and run: npx tsx examples/discord.ts

import Anthropic from "@anthropic-ai/sdk";
import { ChannelType, Client as Discord, type Message, type ThreadChannel } from "discord.js";
import { Client, OffturnError } from "offturn";

const PLACEHOLDER = "New chat";
const MODEL = "claude-sonnet-5-5";
const sessions = new Client({ token: process.env.OFFTURN_API_TOKEN });
const anthropic = new Anthropic();
const discord = new Discord({
  intents: ["Guilds", "GuildMessages", "MessageContent"],
  allowedMentions: { parse: [] },
});
const busy = new Map<string, Promise<void>>();

/** Says whether several people wrote the session's latest messages. */
async function isGroup(session: string) {
  const { messages } = await sessions.ask("get", { session, backwards: true });
  const authors = messages.map((each) => (each.meta as { author?: string } | undefined)?.author);
  return new Set(authors.filter(Boolean)).size > 1;
}

async function takeTurn(thread: ThreadChannel, message: Message) {
  const session = `discord:${thread.id}`;
  // Each version of a message is an event of its own. With the same id, an edit would be a repeat.
  const id = `${message.id}:${message.editedTimestamp ?? 0}`;
  const meta = { id: message.id, author: message.author.id };
  const ask = { role: "user", content: message.content, meta };
  if (message.editedTimestamp) {
    try {
      if (await isGroup(session)) {
        await sessions.ask("edit", { session, id, message_id: message.id, message: ask });
        return;
      }
      await sessions.ask("rewind", { session, id: `${id}:undo`, message_id: message.id });
    } catch (error) {
      // The message was undone, or was never part of the chat.
      if (error instanceof OffturnError && error.code === "not_found") return;
      throw error;
    }
  }
  const heard = await sessions.ask("turn", {
    session,
    id,
    messages: [ask],
    route: { platform: "discord", thread_id: thread.id, initial_name: PLACEHOLDER },
  });
  if (heard.repeat) return;

  const context = await sessions.ask("context", { session, format: "anthropic", model: MODEL });
  const reply = await anthropic.messages.create({
    model: MODEL,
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
