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

export function rows(headings, body, whenEmpty) {
  const cell = (value) => (value instanceof HTMLTableCellElement ? value : el('td', {}, ...[value].flat()));
  return [
    el('tr', {}, ...headings.map((heading) => el('th', {}, heading))),
    ...body.map((row) => el('tr', {}, ...row.map(cell))),
    ...(body.length ? [] : [el('tr', {}, el('td', { class: 'muted', colspan: headings.length }, whenEmpty))]),
  ];
}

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
  return value < 0.9995 ? `${Math.round(1000 * value)} ms` : `${value.toFixed(value < 100 ? 1 : 0)} s`;
}

export const bytes = (value) => (value < 1e9 ? `${(value / 1e6).toFixed(1)} MB` : `${(value / 1e9).toFixed(1)} GB`);
