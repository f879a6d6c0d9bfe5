import { byId, el, show } from './dom.js';

const FINE = ['healthy'];
const PLANNED = ['starting', 'shutting_down'];
const NEUTRAL = ['cancelled', 'rejected'];

/** The colour of a cause. Only trouble that goes on is red. */
export function tone(cause, ongoing) {
  if (FINE.includes(cause)) return 'good';
  if (NEUTRAL.includes(cause)) return 'plain';
  if (PLANNED.includes(cause) && ongoing) return 'busy';
  return ongoing ? 'bad' : 'past';
}

export function verdict({ cause, headline, summary }, colour) {
  return el(
    'div',
    { class: `verdict ${colour}` },
    el('p', {}, el('b', { class: 'headline' }, headline), ' ', el('code', {}, cause)),
    el('p', {}, summary),
  );
}

export function reasons({ evidence, advice }) {
  const list = (title, items) =>
    items.length ? [el('div', {}, el('h2', {}, title), el('ul', {}, ...items.map((item) => el('li', {}, item))))] : [];
  return el('div', { class: 'columns' }, ...list('Evidence', evidence), ...list('Advice', advice));
}

export function showDiagnosis(explanation) {
  const colour = tone(explanation.cause, explanation.ongoing);
  const card = byId('diagnosis');
  card.className = `card wide ${colour}`;
  show(card, [verdict(explanation, colour), reasons(explanation)]);
  document.title = explanation.ongoing ? `${explanation.headline} · Headgate` : 'Headgate';
}
