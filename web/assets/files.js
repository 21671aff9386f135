// The file browser: a directory's entries, or a file's first bytes and the nodes that hold its blocks.

import { get, request } from "./api.js";
import { card, figure, h, legend, link, table } from "./dom.js";
import { byPlace, bytes, count, counted, date, mode, visible } from "./format.js";

const BLOCKS_SHOWN = 48;
const HEX_BYTES = 512;

export async function filesPage(query) {
  const path = `/${(query.path ?? "").split("/").filter(Boolean).join("/")}`;
  const file = await get("file", { ...query, path });
  const title = visible(file.status.name) || "Files";
  if (file.status.is_directory) {
    return { title, content: [h("div.heading", crumbs(path)), listing(path, file, query.after)], settled: true };
  }
  const [cluster, start] = await Promise.all([get("cluster"), preview(path, file.status)]);
  const save = h("button.primary", { "data-action": "download", "data-subject": path }, "Download");
  const blocks = file.blocks.length > 0 && blockMap(path, file, cluster.datanodes);
  return { title, content: [h("div.heading", crumbs(path), save), facts(file.status), blocks, start] };
}

function crumbs(path) {
  const names = path.split("/").filter(Boolean);
  const crumb = (name, index) => [
    h("span.quiet", " / "),
    link("files", { path: names.slice(0, index + 1).join("/") }, visible(name)),
  ];
  return h("h1.crumbs", link("files", {}, "Files"), names.map(crumb));
}

function listing(path, { entries, remaining }, after) {
  if (!entries.length) return card(null, h("p.quiet", "Nothing is here. Store a file with ", h("code", "sengi fs put"), "."));
  const name = (entry) => [h(entry.is_directory ? "i.folder" : "i.sheet"), h("span.name", visible(entry.name))];
  const rows = table(entries, {
    Name: (entry) => link("files", { path: `${path === "/" ? "" : path}/${entry.name}` }, name(entry)),
    "#Size": (entry) => (entry.is_directory ? h("span.quiet", counted(entry.children, "item")) : bytes(entry.length)),
    "#Replicas": (entry) => !entry.is_directory && entry.replication,
    Owner: (entry) => visible(`${entry.owner}:${entry.group}`),
    Mode: (entry) => h("code.quiet", mode(entry)),
    Modified: (entry) => date(entry.modified),
  });
  const next = remaining > 0 && link("files", { path, after: entries.at(-1).name }, `Next page (${count(remaining)} more)`);
  return card(null, rows, pager(after && link("files", { path }, "First page"), next));
}

const pager = (...links) => links.some(Boolean) && h("p.pager", links);

const facts = (status) =>
  h(
    "section.card.figures",
    figure("Size", bytes(status.length), counted(status.length, "byte")),
    figure("Replicas", status.replication, `in blocks of ${bytes(status.block_size)}`),
    figure("Owner", visible(status.owner), `${mode(status)}, group ${visible(status.group)}`),
    figure("Modified", ...date(status.modified).split(" ")),
  );

/** A row for each node and a column for each block. */
function blockMap(path, { status, blocks }, datanodes) {
  const shown = blocks.slice(0, BLOCKS_SHOWN);
  const holders = new Set(shown.flatMap((block) => [...block.nodes, ...block.damaged]));
  const nodes = datanodes.filter((node) => datanodes.length <= 12 || holders.has(node.id)).sort(byPlace);
  const live = new Set(datanodes.filter((node) => node.liveness === "live").map((node) => node.id));
  const describe = (block) => `${block.id}: ${bytes(block.length)} at byte ${count(block.offset)}`;
  const cell = (node, block) => {
    if (block.damaged.includes(node.id)) return h("i.bad", { title: `${describe(block)}, damaged` });
    if (!block.nodes.includes(node.id)) return h("i");
    return h(live.has(node.id) ? "i.blue" : "i.warn", { title: describe(block) });
  };
  const total = (block) => {
    const good = block.nodes.filter((id) => live.has(id)).length;
    return h(good < status.replication ? "b.short" : "b", { title: describe(block) }, good);
  };
  const label = (node) => h(node.liveness === "dead" ? "s" : "span", node.address, " ", h("span.quiet", node.rack));
  const grid = h(
    "div.blocks",
    { style: `grid-template-columns: max-content repeat(${shown.length}, minmax(12px, 44px))` },
    h("span.quiet", "Live replicas"),
    shown.map(total),
    nodes.map((node) => [label(node), shown.map((block) => cell(node, block))]),
  );
  const end = shown.at(-1).offset + shown.at(-1).length;
  const first = shown[0].offset > 0 && link("files", { path }, "First blocks");
  const next = end < status.length && link("files", { path, offset: end }, `Blocks after ${bytes(end)}`);
  const key = legend({ blue: "replica", warn: "on a silent node", bad: "damaged" });
  return card("Where its blocks are", h("div.scroll.tall", grid), key, pager(first, next));
}

let lastPreview = {};

async function preview(path, status) {
  if (!status.length) return card("Preview", h("p.quiet", "The file is empty."));
  const version = JSON.stringify([status.id, status.length, status.modified]);
  try {
    if (lastPreview.version !== version) {
      lastPreview = { version, start: new Uint8Array(await (await request("preview", { path })).arrayBuffer()) };
    }
  } catch (error) {
    return card("Preview", h("p.notice.bad", error.message));
  }
  const { start } = lastPreview;
  const isText = !start.includes(0);
  const length = isText ? start.length : Math.min(start.length, HEX_BYTES);
  // Streaming holds back a character that the cut has split.
  const text = isText ? new TextDecoder().decode(start, { stream: length < status.length }) : hex(start.slice(0, length));
  return card("Preview", h("pre", text), length < status.length && h("p.quiet", `The first ${bytes(length)}.`));
}

function hex(data) {
  const digits = (number, width) => number.toString(16).padStart(width, "0");
  const line = (_, index) => {
    const row = [...data.slice(16 * index, 16 * index + 16)];
    const letters = row.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : "."));
    return `${digits(16 * index, 8)}  ${row.map((byte) => digits(byte, 2)).join(" ").padEnd(47)}  ${letters.join("")}`;
  };
  return Array.from({ length: Math.ceil(data.length / 16) }, line).join("\n");
}
