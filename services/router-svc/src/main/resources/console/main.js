import { forgetKey, get, hasKey, setKey } from './api.js';
import { drawChart } from './chart.js';
import { startChat } from './chat.js';
import { byId } from './dom.js';
import { openRequest, showDiagnosis, showModels, showPipeline, showRequests, showWorkers } from './panels.js';

const INTERVAL_MS = 1_000;
const main = document.querySelector('main');

function askForKey(problem) {
  forgetKey();
  main.hidden = true;
  byId('login').hidden = false;
  byId('login-problem').textContent = problem;
  byId('key').focus();
}

async function refresh() {
  const since = `?since=${byId('since').value}`;
  const [status, explanation, history] = await Promise.all([get('status'), get(`explain${since}`), get(`history${since}`)]);
  showDiagnosis(explanation);
  showPipeline(status, explanation);
  showModels(status.models);
  showWorkers(status.workers, status.models.length > 1);
  drawChart(history.points);
  showRequests(history.requests, status.models.length > 1);
  main.hidden = false;
}

async function poll() {
  try {
    if (!document.hidden) {
      await refresh();
      main.classList.remove('stale');
      byId('connection').textContent = '';
    }
  } catch (error) {
    if (error.status === 401 || error.status === 403) {
      askForKey(hasKey() ? error.message : '');
      return;
    }
    main.classList.add('stale');
    byId('connection').textContent = error.status ? error.message : 'The router does not answer. This is its last known state.';
  }
  setTimeout(poll, INTERVAL_MS);
}

byId('login').addEventListener('submit', (event) => {
  event.preventDefault();
  const key = byId('key').value.trim();
  byId('key').value = '';
  if (!/^[!-~]+$/.test(key)) {
    askForKey('A key has only printable ASCII characters, and no spaces.');
    return;
  }
  setKey(key);
  byId('login').hidden = true;
  poll();
});

// On the press, since the list may have moved on by the release. A click without one comes from the keyboard.
for (const type of ['mousedown', 'click']) {
  document.addEventListener(type, (event) => {
    const id = event.target.dataset?.request;
    if (id && event.button === 0 && (type === 'mousedown' || event.detail === 0)) openRequest(id);
  });
}

startChat();
poll();
