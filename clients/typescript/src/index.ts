export { Client, type CallOptions, type ClientOptions } from "./client.js";
export { OffturnError } from "./errors.js";
export type { Gap, SubscribeOptions, Subscription, Update } from "./subscription.js";
export type { Events, Replies, Updates } from "./wire.js";
