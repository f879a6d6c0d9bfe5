import { bar, byId, bytes, el, ifSeveral, minor, number, rows, seconds, show } from './dom.js';

export const STAGES = {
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

export function showFigures(status, speed) {
  const times = ({ p50, p95, p99 }) => [seconds(p50), p50 === null ? 'none in this span' : `p95 ${seconds(p95)} · p99 ${seconds(p99)}`];
  const figures = [
    ['First token, median', ...times(speed.first_token_seconds)],
    ['Between tokens, median', ...times(speed.inter_token_seconds)],
    ['Tokens a second', number(Math.round(speed.tokens_per_second)), 'of output, now'],
    ['Backlog', seconds(status.backlog_seconds), `the server's deadline is ${seconds(status.server_deadline_seconds)}`],
  ];
  show(
    byId('figures'),
    figures.map(([title, value, note]) => el('li', { class: 'card' }, title, el('b', {}, value), el('span', { class: 'muted' }, note))),
  );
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
const progress = (startup) => (startup ? [`, ${startup.phase.replace('_', '-')} ${startup.percent}% `, bar(startup.percent / 100)] : []);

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

export function showWorkers(workers, several) {
  const state = (worker) =>
    el(
      'td',
      { class: worker.breaker === 'open' ? 'bad' : ({ ready: 'good', down: 'bad' }[worker.state] ?? 'past') },
      worker.state,
      ...progress(worker.startup),
      worker.breaker === 'open' ? ', breaker open' : '',
    );
  const body = workers.map((worker) => [
    nameOf(worker),
    ...ifSeveral(several, worker.model ?? ''),
    state(worker),
    number(worker.running_requests),
    minor('td', number(worker.waiting_requests)),
    minor('td', ...(worker.kv_pages_total ? share(worker.kv_pages_in_use, worker.kv_pages_total) : [])),
    minor('td', worker.kv_transport ?? ''),
    minor('td', worker.kernels ?? ''),
  ]);
  const details = ['Waiting', 'KV in use', 'Transport', 'Kernels'].map((title) => minor('th', title));
  const columns = ['Worker', ...ifSeveral(several, 'Model'), 'State', 'Running', ...details];
  show(byId('workers'), rows(columns, body, 'No worker is listed.'));

  const tiers = workers.flatMap((worker) =>
    Object.entries(worker.cache)
      .filter(([, use]) => use.capacity_bytes || use.loaded_tokens)
      .map(([tier, use]) => [
        nameOf(worker),
        tier,
        use.capacity_bytes ? [bar(use.used_bytes / use.capacity_bytes), `${bytes(use.used_bytes)} of ${bytes(use.capacity_bytes)}`] : '',
        minor('td', tier === 'device' ? '' : number(use.loaded_tokens)),
      ]),
  );
  show(byId('tiers'), rows(['Worker', 'Tier', 'Cached', minor('th', 'Tokens loaded')], tiers, 'No worker reports a cache.'));
}
