// The list of jobs, and one job: its progress, its timeline, the attempts that stand out, and its counters.

import { get } from "./api.js";
import { badge, card, figure, h, legend, link, meter, table } from "./dom.js";
import { count, counted, date, duration, percent, sum, visible } from "./format.js";
import { LEGEND, describe, nameOf } from "./timeline.js";

const TONES = { running: "blue", succeeded: "good", failed: "bad", killed: "grey", lost: "warn" };
const MOST_NOTABLE = 50;
/** A straggler takes this many times as long as the median of its phase, and at least this much longer. */
const STRAGGLER = { times: 2, extraMs: 1000 };

let attemptsShown = [];

const stateBadge = (state) => badge(TONES[state], state);
const elapsed = (job, now) => duration((job.finished ?? now) - job.submitted);

export async function jobsPage() {
  const { now, jobs } = await get("jobs");
  const phase = ({ done, fraction }, total, state) =>
    total > 0 && h("span.phase", meter(fraction, TONES[state]), `${count(done)} / ${count(total)}`);
  const rows = table(jobs, {
    Job: (job) => [link("job", { id: job.id }, h("span.name", visible(job.name) || job.id)), h("br"), h("code.quiet", job.id)],
    User: (job) => job.user,
    State: (job) => stateBadge(job.state),
    Maps: (job) => phase(job.map_progress, job.maps, job.state),
    Reduces: (job) => phase(job.reduce_progress, job.reduces, job.state),
    Submitted: (job) => date(job.submitted),
    "#Time": (job) => elapsed(job, now),
  });
  const none = h("p.quiet", "No job has run yet. Try ", h("code", "sengi run wordcount IN OUT"), ".");
  return { title: "Jobs", content: [h("div.heading", h("h1", "Jobs")), card(null, jobs.length ? rows : none)] };
}

export async function jobPage({ id }) {
  const [job, cluster] = await Promise.all([get("job", { id }), get("cluster")]);
  const { summary, attempts } = job;
  const end = summary.finished ?? job.now;
  annotate(attempts, end, cluster.datanodes);
  const content = [
    heading(job),
    h("div", job.failure && h("pre.notice.bad", job.failure)),
    figures(job),
    card("Timeline", h("job-timeline"), legend(LEGEND), thinning(job)),
    h("div", notable(attempts)),
    counters(job.counters),
  ];
  const shown = () => {
    attemptsShown = attempts;
    document.querySelector("job-timeline").show(attempts, summary.submitted, end);
  };
  return { title: visible(summary.name), content, shown, settled: summary.state !== "running" };
}

/** Gives each attempt its `place`, how long it `took`, and whether it is a `straggler`. */
function annotate(attempts, end, datanodes) {
  const places = new Map(datanodes.map((node) => [node.id, node]));
  for (const attempt of attempts) {
    attempt.place = places.get(attempt.node) ?? { address: attempt.node, rack: "" };
    attempt.took = Math.max(0, (attempt.ended ?? end) - attempt.started);
  }
  // A reducer that starts early is not slow while it waits for maps.
  const mapsEnd = attempts.reduce((last, it) => (it.phase === "map" ? Math.max(last, it.started + it.took) : last), 0);
  const effort = ({ phase, started, took }) => (phase === "map" ? took : Math.min(took, started + took - mapsEnd));
  for (const phase of Map.groupBy(attempts, (attempt) => attempt.phase).values()) {
    const times = phase.filter((attempt) => attempt.state === "succeeded").map(effort);
    const median = times.sort((a, b) => a - b)[times.length >> 1];
    const limit = Math.max(median * STRAGGLER.times, median + STRAGGLER.extraMs);
    for (const attempt of phase) attempt.straggler = effort(attempt) > limit;
  }
}

function thinning({ summary, attempts }) {
  const isThinned = attempts.length < summary.map_progress.done + summary.reduce_progress.done;
  return isThinned && h("p.quiet", `${count(attempts.length)} attempts are shown: small files share one, and a large job lists only some.`);
}

function heading({ summary, output }) {
  const { id, name, state, user } = summary;
  const where = state === "succeeded" ? link("files", { path: output }, visible(output)) : visible(output);
  return h(
    "div.heading",
    h("div", h("h1", h("span.name", visible(name) || id), stateBadge(state)), h("p.quiet", `${id} · ${user} · output in `, where)),
    state === "running" && h("button", { "data-action": "kill", "data-subject": id }, "Kill"),
  );
}

function figures({ summary, now }) {
  const phase = (label, { done, running, fraction }, total) =>
    figure(label, `${count(done)} of ${count(total)}`, meter(fraction, TONES[summary.state]), running > 0 && `${count(running)} running`);
  const mapped = summary.map_progress.done;
  return h(
    "section.card.figures",
    phase("Maps", summary.map_progress, summary.maps),
    phase("Reduces", summary.reduce_progress, summary.reduces),
    figure("Maps beside their data", mapped ? percent(summary.local_maps / mapped) : "–", counted(summary.local_maps, "map")),
    figure("Time", elapsed(summary, now), `from ${date(summary.submitted)}`),
  );
}

function notable(attempts) {
  const rank = (attempt) => [attempt.state === "failed", attempt.state === "lost", attempt.straggler, attempt.backup].indexOf(true);
  const all = attempts.filter((attempt) => rank(attempt) >= 0).sort((a, b) => rank(a) - rank(b) || b.took - a.took);
  if (!all.length) return null;
  const rows = table(all.slice(0, MOST_NOTABLE), {
    Attempt: nameOf,
    State: (it) => [stateBadge(it.state), it.straggler && badge("warn", "straggler"), it.backup && badge("grey", "backup")],
    Node: (it) => it.place.address,
    "#Time": (it) => duration(it.took),
    Message: (it) => h("span.name", it.message),
    "#": (it) => it.has_log && h("button", { "data-action": "log", "data-subject": it.id }, "stderr"),
  });
  const failed = sum(all, (attempt) => attempt.state === "failed");
  const more = all.length > MOST_NOTABLE && `The first ${MOST_NOTABLE} of ${count(all.length)}, of which ${count(failed)} failed.`;
  return card("Failures and stragglers", h("div.scroll.tall", rows), more && h("p.quiet", more));
}

function counters(groups) {
  const group = ([name, totals]) =>
    h("div", h("h3", name), Object.entries(totals).map(([key, total]) => h("p", h("span.name", key), h("span", count(total)))));
  return Object.keys(groups).length > 0 && card("Counters", h("div.counters", Object.entries(groups).map(group)));
}

export async function showLog(id) {
  const attempt = attemptsShown.find((it) => it.id === id);
  const text = attempt.has_log ? await get("log", { id }) : "No stderr was kept for this attempt.";
  document.getElementById("log-title").textContent = id;
  document.getElementById("log-facts").textContent = describe(attempt).join(" · ");
  const pre = document.getElementById("log-text");
  pre.textContent = text;
  document.getElementById("log").showModal();
  pre.scrollTop = pre.scrollHeight;
}
