// Numbers, times and names as people read them.

export const count = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const percent = (fraction) => `${Math.floor(100 * fraction || 0)}%`;

export function bytes(number) {
  const power = Math.min(5, Math.floor(Math.log2(number || 1) / 10));
  const scaled = number / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

export function duration(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const pair = (size, unit, part, partUnit) => {
    const rest = Math.floor((seconds % size) / part);
    return `${Math.floor(seconds / size)} ${unit}${rest ? ` ${rest} ${partUnit}` : ""}`;
  };
  if (milliseconds < 1000) return `${Math.max(0, Math.round(milliseconds))} ms`;
  if (seconds < 60) return `${Number((milliseconds / 1000).toFixed(1))} s`;
  return seconds < 3600 ? pair(60, "min", 1, "s") : pair(3600, "h", 60, "min");
}

const DATES = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });

export const date = (milliseconds) => (Number.isNaN(new Date(milliseconds).getTime()) ? "" : DATES.format(milliseconds));

export function mode({ mode, is_directory }) {
  const letters = [..."rwxrwxrwx"].map((letter, index) => (mode & (0o400 >> index) ? letter : "-"));
  if (mode & 0o1000) letters[8] = mode & 1 ? "t" : "T";
  return (is_directory ? "d" : "-") + letters.join("");
}

/** Shows the characters that would otherwise hide in a name or reverse it. */
export const visible = (name) =>
  name.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (odd) => `\\u{${odd.codePointAt(0).toString(16)}}`);

export const naturally = new Intl.Collator("en", { numeric: true }).compare;

export const byPlace = (a, b) => naturally(a.rack, b.rack) || naturally(a.address, b.address);

export const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
