import { ApiError, events, inWords, post, requireOk } from './api.js';
import { byId, el } from './dom.js';
import { requestLink } from './requests.js';

const MAX_TOKENS = 512;

let messages = [];
let running = null;

function say(node) {
  byId('transcript').append(node);
  follow();
  return node;
}

function follow() {
  byId('transcript').scrollTop = byId('transcript').scrollHeight;
}

/** A model without a chat template continues the text instead. */
async function ask(text, signal) {
  const common = { model: byId('chat-model').value || undefined, stream: true, max_tokens: MAX_TOKENS };
  const response = await post('v1/chat/completions', { ...common, messages: [...messages, { role: 'user', content: text }] }, signal);
  const code = response.status === 400 && (await response.clone().json()).error?.code;
  return code === 'no_chat_template' ? post('v1/completions', { ...common, prompt: text }, signal) : response;
}

/** Returns what to say under a reply that did not end by itself. */
async function stream(response, answer, signal) {
  let finish = null;
  try {
    for await (const event of events(response)) {
      if (event.error) throw new ApiError(response.status, event.error);
      answer.textContent += event.choices[0]?.delta?.content ?? event.choices[0]?.text ?? '';
      finish ??= event.choices[0]?.finish_reason;
      follow();
    }
  } catch (error) {
    return signal.aborted ? 'Stopped.' : `Cut off. ${inWords(error)}`;
  }
  if (!finish) return 'Cut off. The connection closed.';
  return finish === 'length' ? 'Cut off at its limit of tokens.' : '';
}

/** The message leaves the box only once the router has taken it. */
async function converse(text, signal) {
  const question = say(el('p', { class: 'user' }, text));
  const answer = say(el('p', { class: 'assistant' }));
  let id = null;
  let note;
  try {
    const response = await ask(text, signal);
    id = response.status === 400 ? null : response.headers.get('x-request-id');
    await requireOk(response);
    if (byId('message').value.startsWith(text)) byId('message').value = byId('message').value.slice(text.length);
    note = el('p', { class: 'note' }, await stream(response, answer, signal));
  } catch (error) {
    note = signal.aborted ? el('p', { class: 'note' }, 'Stopped.') : el('p', { class: 'note error' }, `Not sent. ${inWords(error)}`);
  }
  if (!question.isConnected) return;
  if (answer.textContent) messages.push({ role: 'user', content: text }, { role: 'assistant', content: answer.textContent });
  else answer.remove();
  if (note.textContent) say(note);
  if (id) say(requestLink(id, 'timeline'));
}

/** The buttons are not disabled, which would drop the focus. */
function setRunning(controller) {
  running = controller;
  byId('send').ariaDisabled = String(running !== null);
  byId('stop').ariaDisabled = String(running === null);
}

export function startChat() {
  setRunning(null);
  byId('chat').addEventListener('submit', async (event) => {
    event.preventDefault();
    const text = byId('message').value;
    if (running || !text.trim()) return;
    setRunning(new AbortController());
    await converse(text, running.signal);
    setRunning(null);
  });
  byId('stop').addEventListener('click', () => running?.abort());
  byId('clear').addEventListener('click', () => {
    running?.abort();
    messages = [];
    byId('transcript').replaceChildren();
  });
}
