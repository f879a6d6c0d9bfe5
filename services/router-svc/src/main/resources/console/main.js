import { ApiError, forgetKey, get, hasKey, inWords, setKey } from './api.js';
import { drawCharts } from './chart.js';
import { startChat } from './chat.js';
import { showDiagnosis } from './diagnosis.js';
import { byId, clock } from './dom.js';
import { showFigures, showModels, showPipeline, showWorkers } from './panels.js';
import { openRequest, showRequests } from './requests.js';

const INTERVAL_MS = 1_000;
/** A tab in the background goes on asking, for the sake of its title. */
const HIDDEN_INTERVAL_MS = 5_000;
const main = document.querySelector('main');

let points = null;

function askForKey(problem) {
  forgetKey();
  showOffline(null);
  main.hidden = true;
  byId('login').hidden = false;
  byId('login-problem').textContent = problem;
  byId('key').focus();
}

function showOffline(error) {
  const lastSeen = points && !main.hidden ? ` This is its state at ${clock(points.at(-1).at_ms)} UTC.` : '';
  const notice = error ? inWords(error) + lastSeen : '';
  if (byId('connection').textContent !== notice) byId('connection').textContent = notice;
  main.classList.toggle('stale', error !== null);
  document.title = error ? `${error instanceof ApiError ? 'Error' : 'Offline'} · Headgate` : 'Headgate';
}

async function refresh() {
  const since = `?since=${byId('since').value}`;
  const [status, explanation, history] = await Promise.all([get('status'), get(`explain${since}`), get(`history${since}`)]);
  showOffline(null);
  main.hidden = false;
  points = history.points;
  showDiagnosis(explanation);
  showFigures(status, history.speed);
  showPipeline(status, explanation);
  showModels(status.models);
  showWorkers(status.workers, status.models.length > 1);
  drawCharts(points);
  showRequests(history.requests, status.models.length > 1);
}

async function poll() {
  try {
    await refresh();
  } catch (error) {
    if (error.status === 401 || error.status === 403) {
      askForKey(hasKey() ? error.message : '');
      return;
    }
    showOffline(error);
  }
  setTimeout(poll, document.hidden ? HIDDEN_INTERVAL_MS : INTERVAL_MS);
}

addEventListener('resize', () => points && !main.hidden && drawCharts(points));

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
