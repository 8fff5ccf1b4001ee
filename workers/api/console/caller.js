// Who has signed in. A tenant sees only its own data, and an operator chooses whose sessions to see.

import { link, place } from "./address.js";
import { ask, call } from "./api.js";
import { el, put } from "./dom.js";
import { pause } from "./pacing.js";

const picker = document.querySelector("#tenant");

/** `tenant` is the name that the token belongs to, or null for the operator's. */
export const caller = { tenant: null, tenants: [] };

/** Finds out whose the token is, and waits through an outage, of which `onError` is told. */
export async function identify(onError) {
  for (;;) {
    try {
      caller.tenant = (await call("shown/caller")).tenant;
      break;
    } catch (error) {
      onError(error);
      await pause(1000);
    }
  }
  put(document.querySelector("#caller"), caller.tenant);
}

/** Offers an operator the tenants, if there are any. */
export async function listTenants() {
  if (caller.tenant) return;
  const reply = await ask("tenant_list", { tenant: null }).catch(() => null);
  if (reply) caller.tenants = reply.tenants.map(({ name }) => name);
  showTenant();
}

export function showTenant() {
  const { tenant = "default" } = place();
  const names = new Set(["default", ...caller.tenants, tenant]);
  picker.hidden = Boolean(caller.tenant) || names.size < 2;
  put(picker, [...names].map((name) => el("option", { selected: name === tenant }, name)));
}

picker.addEventListener("change", () => (location.hash = link({ tenant: picker.value, owner: null })));
