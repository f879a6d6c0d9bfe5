// Every string becomes a text node. Nothing on this page is ever parsed as markup.
export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

export const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** Leaves what has not changed, so that a selection or a click survives the refresh. */
export function show(parent, children) {
  children.forEach((child, index) => {
    const old = parent.children[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  [...parent.children].slice(children.length).forEach((old) => old.remove());
}

/**
 * For rows that come and go but never change, each with a data-key. A browser drops the focus from a node that is moved, so
 * a row stays where it is, and the one with the focus stays even after its time.
 */
export function showByKey(parent, children) {
  const keys = new Set(children.map((child) => child.dataset.key));
  [...parent.children].filter((old) => !keys.has(old.dataset.key) && !old.contains(document.activeElement)).forEach((old) => old.remove());
  const kept = new Map([...parent.children].map((old) => [old.dataset.key, old]));
  let previous = null;
  for (const child of children) {
    if (!kept.has(child.dataset.key)) parent.insertBefore(child, previous ? previous.nextSibling : parent.firstChild);
    previous = kept.get(child.dataset.key) ?? child;
  }
}

const cell = (tag, value) => (value instanceof HTMLTableCellElement ? value : el(tag, {}, ...[value].flat()));

export function rows(headings, body, whenEmpty) {
  return [
    el('tr', {}, ...headings.map((heading) => cell('th', heading))),
    ...body.map((row) => el('tr', {}, ...row.map((value) => cell('td', value)))),
    ...(body.length ? [] : [el('tr', {}, el('td', { class: 'muted', colspan: headings.length }, whenEmpty))]),
  ];
}

/** A cell that a phone has no room for. */
export const minor = (tag, ...children) => el(tag, { class: 'minor' }, ...children);

/** A column that only a router with several models has. */
export const ifSeveral = (several, value) => (several ? [value] : []);

export function bar(share, offset = 0) {
  const filled = el('i');
  filled.style.width = `${Math.min(100, 100 * share || 0).toFixed(1)}%`;
  filled.style.marginLeft = `${(100 * offset || 0).toFixed(1)}%`;
  return el('span', { class: 'bar' }, filled);
}

export const number = (value) => value.toLocaleString('en-US');
export const clock = (millis) => new Date(millis).toISOString().slice(11, 19);

export function seconds(value) {
  if (value === null) return '–';
  if (value > 0 && value < 0.00995) return `${(1000 * value).toFixed(1)} ms`;
  return value < 0.9995 ? `${Math.round(1000 * value)} ms` : `${value.toFixed(value < 100 ? 1 : 0)} s`;
}

export const bytes = (value) => (value < 1e9 ? `${(value / 1e6).toFixed(1)} MB` : `${(value / 1e9).toFixed(1)} GB`);
