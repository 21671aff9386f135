// Builds the page from elements and text nodes. Nothing is ever parsed as markup, and the server's policy forbids it.

/** An element. `name` is a tag with any classes, like "td.number". Children may nest, and empty ones are left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (key === "style") element.style.cssText = value;
      else element.setAttribute(key, value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
  return element;
}

/** Makes `old`'s children like `fresh`'s, touching only what differs, so that selections and clicks survive. */
export function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  const present = [...old.childNodes];
  wanted.forEach((node, index) => {
    const current = present[index];
    if (!current) old.append(node);
    else if (current.isEqualNode(node)) return;
    else if (current.nodeName !== node.nodeName || !node.tagName) current.replaceWith(node);
    else patchElement(current, node);
  });
}

function patchElement(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  // A custom element draws its own children.
  if (!old.localName.includes("-")) patch(old, fresh);
}

export const link = (page, query, ...children) => h("a", { href: `#/${page}?${new URLSearchParams(query)}` }, children);

export const badge = (tone, text) => h(`span.badge.${tone}`, text);

export const card = (title, ...children) => h("section.card", title && h("h2", title), children);

export const figure = (label, value, ...notes) =>
  h("div.figure", h("span.quiet", label), h("strong", value), notes.map((note) => h("span.quiet", note)));

export function meter(fraction, tone = "blue") {
  const percent = Math.min(100, Math.max(0, 100 * fraction || 0));
  const fill = h(`span.${tone}`, { style: `width: ${percent.toFixed(1)}%` });
  return h("span.meter", { role: "progressbar", "aria-valuenow": Math.round(percent) }, fill);
}

/** `columns` maps each heading to a function from a row to its cell. A heading that starts with # holds numbers. */
export function table(rows, columns) {
  const cells = (tag, content) =>
    Object.entries(columns).map(([title, cell]) => h(title[0] === "#" ? `${tag}.number` : tag, content(title, cell)));
  const head = h("thead", h("tr", cells("th", (title) => title.replace("#", ""))));
  const body = h("tbody", rows.map((row) => h("tr", cells("td", (_, cell) => cell(row)))));
  return h("div.scroll", h("table", head, body));
}

export const legend = (entries) =>
  h("div.legend", Object.entries(entries).map(([tone, text]) => h("span", h(`i.swatch.${tone}`), text)));
