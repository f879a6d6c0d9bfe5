import { get, inWords } from './api.js';
import { reasons, tone, verdict } from './diagnosis.js';
import { bar, byId, clock, el, ifSeveral, minor, number, rows, seconds, showByKey } from './dom.js';
import { STAGES } from './panels.js';

const SERVED = ['stop', 'length'];

export function requestLink(id, text) {
  return el('button', { class: 'link', type: 'button', 'data-request': id }, text);
}

/** A request that was served late is amber, and one that was not served is red. */
function ending({ cause, ending, headline }) {
  const served = SERVED.includes(ending);
  const words = cause === 'healthy' ? 'Served' : served ? `Served late · ${headline}` : headline;
  return el('td', { class: `ending ${tone(cause, !served)}` }, words, ' ', el('code', {}, ending));
}

export function showRequests(requests, several) {
  const body = requests.map((request) => [
    minor('td', clock(request.arrived_ms)),
    requestLink(request.id, request.id.slice(0, 8)),
    minor('td', request.tenant),
    ...ifSeveral(several, minor('td', request.model ?? '')),
    minor('td', number(request.prompt_tokens)),
    seconds(request.first_token_seconds),
    ending(request),
  ]);
  const columns = [
    minor('th', 'UTC'),
    'Request',
    minor('th', 'Tenant'),
    ...ifSeveral(several, minor('th', 'Model')),
    minor('th', 'Prompt'),
    'First token',
    'Ending',
  ];
  const table = rows(columns, body, 'None yet.');
  table.forEach((row, index) => (row.dataset.key = `${columns.length} ${requests[index - 1]?.id ?? index} ${requests[index - 1]?.cause}`));
  showByKey(byId('requests'), table);
}

export async function openRequest(id) {
  const heading = el('h2', {}, `Request ${id}`);
  try {
    const explanation = await get(`explain/${encodeURIComponent(id)}`);
    const total = Math.max(...explanation.timeline.map((stage) => stage.start_ms + stage.duration_ms));
    const stages = explanation.timeline.map((stage) => [
      el('td', { class: stage.fault ? 'bad' : '' }, STAGES[stage.stage] ?? 'Upload and tokenizing'),
      seconds(stage.duration_ms / 1000),
      bar(stage.duration_ms / total, stage.start_ms / total),
      minor('td', stage.worker ?? ''),
    ]);
    const timeline = el('table', {}, ...rows(['Stage', 'Time', '', minor('th', 'Worker')], stages, 'It was refused before the queue.'));
    byId('request-view').replaceChildren(
      heading,
      verdict(explanation, tone(explanation.cause, true)),
      el('div', { class: 'scroll' }, timeline),
      reasons(explanation),
    );
  } catch (error) {
    byId('request-view').replaceChildren(heading, el('p', {}, inWords(error)));
  }
  byId('request').showModal();
}
