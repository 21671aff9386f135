// The cluster at a glance: health, capacity, repair, and the nodes by rack.

import { get } from "./api.js";
import { badge, card, figure, h, legend, meter, table } from "./dom.js";
import { byPlace, bytes, count, counted, duration, percent, sum } from "./format.js";

/** Beyond this many datanodes, each is a tile and only those that need attention get a row. */
const MOST_ROWS = 24;
const TONES = { live: "good", stale: "warn", dead: "bad" };

export async function clusterPage({ rack }) {
  const cluster = await get("cluster");
  const nodes = cluster.datanodes.sort(byPlace);
  const racks = [...Map.groupBy(nodes, (node) => node.rack)];
  const datanodes =
    nodes.length <= MOST_ROWS
      ? racks.map(([name, members]) => rackTable(name, members))
      : overview(nodes, racks, rack);
  const content = [health(cluster), figures(cluster), h("div", repair(cluster)), h("div", datanodes), namenodes(cluster)];
  return { title: "Cluster", content };
}

const stateOf = (node) => (node.service === "active" ? node.liveness : node.service);
const toneOf = (node) => TONES[stateOf(node)] ?? "grey";
const fullness = ({ usage }) => usage.used / (usage.used + usage.available) || 0;
const needsAttention = (node) => stateOf(node) !== "live" || node.usage.failed_directories > 0;

function verdict({ datanodes, missing, under_replicated, copies_in_progress, safe_mode }) {
  const silent = datanodes.filter((node) => ["stale", "dead"].includes(stateOf(node))).length;
  const absent = silent ? ` ${counted(silent, "datanode")} not answering.` : "";
  if (missing) return ["bad", "Data is missing", `${counted(missing, "block")} with no good replica.${absent}`];
  if (safe_mode) return ["warn", "Safe mode", safe_mode];
  if (!datanodes.some((node) => node.liveness === "live")) return ["bad", "No datanodes", "Nothing can be stored or read."];
  if (under_replicated) {
    const detail = `${counted(under_replicated, "block")} short of replicas.${absent}`;
    return ["warn", copies_in_progress ? "Repairing" : "Degraded", detail];
  }
  if (datanodes.some((node) => stateOf(node) === "stale")) return ["warn", "Degraded", absent];
  return ["good", "Healthy", `Every block has all its replicas.${absent}`];
}

function health(cluster) {
  const [tone, title, detail] = verdict(cluster);
  return h("div.heading", h("div", h("h1", h(`i.light.${tone}`), title), h("p.quiet", detail)));
}

function figures({ datanodes, entries, blocks, open_writes }) {
  const live = datanodes.filter((node) => node.liveness === "live");
  const [used, available] = ["used", "available"].map((key) => sum(live, (node) => node.usage[key]));
  const racks = new Set(datanodes.map((node) => node.rack)).size;
  return h(
    "section.card.figures",
    figure("Live datanodes", `${live.length} of ${datanodes.length}`, `in ${counted(racks, "rack")}`),
    figure("Stored, with replicas", bytes(used), meter(used / (used + available)), `${bytes(available)} free`),
    figure("Files and directories", count(entries), `${count(open_writes)} being written`),
    figure("Blocks", count(blocks), counted(sum(live, (node) => node.replicas), "replica")),
  );
}

function repair({ blocks, under_replicated, copies_in_progress, balancing }) {
  if (!under_replicated && !copies_in_progress && !balancing) return null;
  const whole = blocks - under_replicated;
  const copies = `${count(copies_in_progress)} being copied now`;
  const note = `${count(whole)} of ${counted(blocks, "block")} have all their replicas; ${copies}.`;
  return card(under_replicated || !balancing ? "Repair" : "Balancing", meter(whole / blocks, "good"), h("p.quiet", note));
}

const rackTable = (name, nodes) => card(["Datanodes in ", h("span.name", name)], nodeTable(nodes));

function nodeTable(nodes) {
  const failures = ({ usage }) => usage.failed_directories > 0 && badge("bad", counted(usage.failed_directories, "failed disk"));
  return table(nodes, {
    Address: (node) => node.address,
    Id: (node) => h("code.quiet", node.id),
    State: (node) => [badge(toneOf(node), stateOf(node)), failures(node)],
    Full: (node) => meter(fullness(node)),
    "#Stored": (node) => bytes(node.usage.used),
    "#Free": (node) => bytes(node.usage.available),
    "#Replicas": (node) => count(node.replicas),
    "#Last heard": (node) => (node.liveness === "live" ? "just now" : `${duration(node.silent_ms)} ago`),
  });
}

function overview(nodes, racks, chosen) {
  const tile = (node) => {
    const title = `${node.address}: ${stateOf(node)}, ${percent(fullness(node))} full`;
    return h(`span.tile.${toneOf(node)}`, { title }, h("span", { style: `height: ${percent(fullness(node))}` }));
  };
  const summary = ([name, members]) =>
    h(
      "a.rack",
      { href: `#/?${new URLSearchParams({ rack: name })}` },
      h("span", h("span.name", name), h("span.quiet", counted(members.length, "node"))),
      h("div.tiles", members.map(tile)),
    );
  const key = legend({ good: "live", warn: "stale", bad: "dead", grey: "out of service" });
  const troubled = nodes.filter(needsAttention);
  return [
    card("Datanodes by rack", h("div.racks", racks.map(summary)), key),
    racks.filter(([name]) => name === chosen).map(([name, members]) => rackTable(name, members)),
    troubled.length > 0 && card("Needing attention", nodeTable(troubled)),
  ];
}

const namenodes = (cluster) =>
  card(
    "Namenodes",
    table(cluster.namenodes, {
      Address: (node) => node.address,
      Id: (node) => h("code.quiet", node.id),
      Role: (node) => {
        if (!node.live) return badge("bad", "silent");
        return node.leader ? badge("good", "leader") : badge("grey", node.voter ? "member" : "joining");
      },
    }),
  );
