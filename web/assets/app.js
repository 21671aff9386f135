// Signs in, picks the page that the address names, and keeps it up to date.
//
// A page is an async function from the address's parameters to `{ title, content, shown, settled }`. `shown` runs once
// the content is in place, and a settled page is not loaded again.

import { download, get, request, token } from "./api.js";
import { clusterPage } from "./cluster.js";
import { h, patch } from "./dom.js";
import { filesPage } from "./files.js";
import { jobPage, jobsPage, showLog } from "./jobs.js";

const PAGES = new Map([
  ["/", [clusterPage, "cluster"]],
  ["/files", [filesPage, "files"]],
  ["/jobs", [jobsPage, "jobs"]],
  ["/job", [jobPage, "jobs"]],
]);
const REFRESH_MS = 1000;
/** A page that is slow to load waits this many times as long before it asks again. */
const BACK_OFF = 4;

const element = (id) => document.getElementById(id);
let visit = new AbortController();

function complain(message = "") {
  element("problem").textContent = message;
  element("problem").hidden = !message;
}

async function refresh(page, query) {
  const { signal } = visit;
  const began = performance.now();
  try {
    if (!document.hidden) {
      const [user, view] = await Promise.all([element("user").textContent || describeUser(), page(query)]);
      if (signal.aborted) return;
      element("user").textContent = user;
      document.title = `${view.title} · sengi`;
      patch(element("page"), h("main", view.content));
      view.shown?.();
      complain();
      if (view.settled) return;
    }
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) return signOut(error.message);
    complain(error.message);
  }
  const pause = document.hidden ? REFRESH_MS : Math.max(REFRESH_MS, BACK_OFF * (performance.now() - began));
  setTimeout(() => signal.aborted || refresh(page, query), Math.min(pause, 10 * REFRESH_MS));
}

async function describeUser() {
  const { name, admin } = await get("user");
  return admin ? `${name} (admin)` : name;
}

function navigate() {
  if (location.hash.startsWith("#token=")) {
    token.set(location.hash.slice("#token=".length));
    element("user").textContent = "";
    history.replaceState(null, "", "/");
  }
  visit.abort();
  visit = new AbortController();
  complain();
  element("log").close();
  element("page").replaceChildren();
  element("nav").hidden = !token.get();
  element("sign-in").hidden = Boolean(token.get());
  if (!token.get()) return element("token").focus();
  const [path, query] = location.hash.slice(1).split("?");
  const [page, section] = PAGES.get(path) ?? PAGES.get("/");
  for (const tab of element("nav").querySelectorAll("a")) {
    tab.ariaCurrent = tab.dataset.section === section ? "page" : null;
  }
  refresh(page, Object.fromEntries(new URLSearchParams(query)));
}

function signOut(reason) {
  token.forget();
  element("user").textContent = "";
  document.title = "sengi";
  navigate();
  complain(reason);
}

const ACTIONS = {
  download,
  log: showLog,
  kill: (id) => confirm(`Kill ${id}? It will leave no output.`) && request("kill", { id }, "POST"),
};

element("page").addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-action]");
  try {
    if (button) await ACTIONS[button.dataset.action](button.dataset.subject);
  } catch (error) {
    complain(error.message);
  }
});
element("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(element("token").value);
  event.target.reset();
  navigate();
});
element("sign-out").addEventListener("click", () => signOut());
addEventListener("hashchange", navigate);
navigate();
