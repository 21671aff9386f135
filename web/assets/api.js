// Calls the node with the user's token.
//
// The token is kept in the browser's storage for this origin. A cookie would go to every other port of the host too.

import { h } from "./dom.js";

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => localStorage.getItem("token"),
  set: (text) => localStorage.setItem("token", encodeURIComponent(text.trim())),
  forget: () => localStorage.removeItem("token"),
};

export async function request(name, query = {}, method = "GET") {
  const headers = { Authorization: `Bearer ${token.get()}` };
  const response = await fetch(`/api/${name}?${new URLSearchParams(query)}`, { method, headers }).catch(() => {
    throw new Refusal(503, "This node does not answer. Check it with `sengi cluster status`.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Refusal(response.status, body?.RemoteException.message ?? response.statusText);
}

export const get = async (name, query) => (await request(name, query)).json();

export function download(path) {
  const fields = Object.entries({ path, delegation: token.get() });
  const inputs = fields.map(([name, value]) => h("input", { type: "hidden", name, value }));
  const form = document.body.appendChild(h("form", { method: "post", action: "/api/download" }, inputs));
  form.submit();
  form.remove();
}
