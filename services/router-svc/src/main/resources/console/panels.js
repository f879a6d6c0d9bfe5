import { get } from './api.js';
import { bar, byId, bytes, clock, el, number, rows, seconds, show } from './dom.js';

const STAGES = {
  queued: 'Queued',
  decode_wait: 'Waiting for pages',
  prefill_wait: 'Waiting for prefill',
  prefill: 'Prefill',
  transfer: 'Transfer',
  decode: 'Decode',
  preempted: 'Preempted',
};

/** Where each cause makes requests pile up. */
const SUSPECTS = {
  prefill_backlog: ['queued', 'prefill_wait'],
  decode_kv_exhausted: ['queued', 'decode_wait', 'preempted'],
  transfer_stalled: ['transfer'],
  worker_down: ['queued'],
};

function tone({ cause, ongoing }) {
  if (cause === 'healthy') return 'good';
  return ongoing ? 'bad' : 'past';
}

function verdict(explanation, note = '') {
  return el('p', { class: `verdict ${tone(explanation)}` }, el('span', { class: 'cause' }, explanation.cause), note, explanation.summary);
}

function reasons({ evidence, advice }) {
  const list = (title, items) =>
    items.length ? [el('div', {}, el('h2', {}, title), el('ul', {}, ...items.map((item) => el('li', {}, item))))] : [];
  return el('div', { class: 'columns' }, ...list('Evidence', evidence), ...list('Advice', advice));
}

export function showDiagnosis(explanation) {
  const card = byId('diagnosis');
  card.className = `card wide ${tone(explanation)}`;
  show(card, [verdict(explanation, tone(explanation) === 'past' ? 'Recovered. ' : ''), reasons(explanation)]);
  document.title = explanation.ongoing ? `${explanation.cause} · Headgate` : 'Headgate';
}

export function showPipeline(status, explanation) {
  const suspects = (explanation.ongoing && SUSPECTS[explanation.cause]) || [];
  show(
    byId('pipeline'),
    Object.entries(STAGES).map(([stage, title]) => {
      const { requests, oldest_seconds: oldest } = status.stages[stage];
      return el(
        'li',
        { 'data-stage': stage, class: requests && suspects.includes(stage) ? 'bad' : '' },
        title,
        el('b', {}, number(requests)),
        el('span', { class: 'muted' }, requests ? `oldest ${seconds(oldest)}` : 'empty'),
      );
    }),
  );
}

const nameOf = (worker) => `${[worker.engine, worker.role !== 'regular' && worker.role].filter(Boolean).join(' ') || 'engine'} ${new URL(worker.url).host}`;
const share = (used, total) => [bar(used / total), `${Math.round((100 * used) / total || 0)}%`];
const progress = (startup) => (startup ? `, ${startup.phase.replace('_', '-')} ${startup.percent}%` : '');

export function showModels(models) {
  const names = models.map((model) => model.name);
  const several = names.length > 1;
  byId('model').textContent = several ? `${names.length} models` : (names[0] ?? '');
  byId('by-model').hidden = !several;
  const body = models.map((model) => [
    model.name,
    seconds(model.backlog_seconds),
    number(model.queued_requests),
    number(model.running_requests),
    el('td', { class: model.ready_workers ? '' : 'bad' }, number(model.ready_workers)),
  ]);
  show(byId('models'), rows(['Model', 'Backlog', 'Queued', 'Running', 'Ready workers'], body, ''));

  const choice = byId('chat-model');
  choice.hidden = !several;
  if (JSON.stringify([...choice.options].map((option) => option.value)) !== JSON.stringify(names)) {
    const chosen = choice.value;
    choice.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
  }
}

/** A column that only a router with several models has. */
const ifSeveral = (several, cell) => (several ? [cell ?? ''] : []);

export function showWorkers(workers, several) {
  const state = (worker) =>
    el(
      'td',
      { class: worker.breaker === 'open' ? 'bad' : ({ ready: 'good', down: 'bad' }[worker.state] ?? 'past') },
      worker.state + progress(worker.startup) + (worker.breaker === 'open' ? ', breaker open' : ''),
    );
  const body = workers.map((worker) => [
    nameOf(worker),
    ...ifSeveral(several, worker.model),
    state(worker),
    number(worker.running_requests),
    number(worker.waiting_requests),
    worker.kv_pages_total ? share(worker.kv_pages_in_use, worker.kv_pages_total) : '',
    worker.kv_transport ?? '',
    worker.kernels ?? '',
  ]);
  const columns = ['Worker', ...ifSeveral(several, 'Model'), 'State', 'Running', 'Waiting', 'KV in use', 'Transport', 'Kernels'];
  show(byId('workers'), rows(columns, body, 'No worker is listed.'));

  const tiers = workers.flatMap((worker) =>
    Object.entries(worker.cache)
      .filter(([, use]) => use.capacity_bytes || use.loaded_tokens)
      .map(([tier, use]) => [
        nameOf(worker),
        tier,
        use.capacity_bytes ? [bar(use.used_bytes / use.capacity_bytes), `${bytes(use.used_bytes)} of ${bytes(use.capacity_bytes)}`] : '',
        tier === 'device' ? '' : number(use.loaded_tokens),
      ]),
  );
  show(byId('tiers'), rows(['Worker', 'Tier', 'Cached', 'Tokens loaded'], tiers, 'No worker reports a cache.'));
}

export function requestLink(id, text) {
  return el('button', { class: 'link', type: 'button', 'data-request': id }, text);
}

export function showRequests(requests, several) {
  const body = requests.map((request) => [
    clock(request.arrived_ms),
    requestLink(request.id, request.id.slice(0, 8)),
    request.tenant,
    ...ifSeveral(several, request.model),
    number(request.prompt_tokens),
    seconds(request.first_token_seconds),
    request.ending,
    el('td', { class: request.cause === 'healthy' ? 'good' : 'bad' }, request.cause),
  ]);
  const columns = ['UTC', 'Request', 'Tenant', ...ifSeveral(several, 'Model'), 'Prompt', 'First token', 'Ending', 'Cause'];
  show(byId('requests'), rows(columns, body, 'None yet.'));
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
      stage.worker ?? '',
    ]);
    const timeline = el('table', {}, ...rows(['Stage', 'Time', '', 'Worker'], stages, 'It was refused before the queue.'));
    byId('request-view').replaceChildren(heading, verdict(explanation), el('div', { class: 'scroll' }, timeline), reasons(explanation));
  } catch (error) {
    byId('request-view').replaceChildren(heading, el('p', {}, error.message));
  }
  byId('request').showModal();
}
