import { ApiError, events, post, requireOk } from './api.js';
import { byId, el } from './dom.js';
import { requestLink } from './panels.js';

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

async function converse(text, signal) {
  const question = say(el('p', { class: 'user' }, text));
  const answer = say(el('p', { class: 'assistant' }, '…'));
  let content = '';
  let id = null;
  try {
    const response = await ask(text, signal);
    id = response.status === 400 ? null : response.headers.get('x-request-id');
    for await (const event of events(await requireOk(response))) {
      if (event.error) throw new ApiError(response.status, event.error);
      content += event.choices[0]?.delta?.content ?? event.choices[0]?.text ?? '';
      answer.textContent = content;
      follow();
    }
  } catch (error) {
    if (!signal.aborted) say(el('p', { class: 'error' }, error.message));
  }
  if (!content) answer.remove();
  if (!question.isConnected) return;
  if (content) messages.push({ role: 'user', content: text }, { role: 'assistant', content });
  if (id) say(requestLink(id, 'timeline'));
}

export function startChat() {
  byId('chat').addEventListener('submit', async (event) => {
    event.preventDefault();
    const text = byId('message').value;
    if (running) {
      running.abort();
    } else if (text.trim()) {
      byId('message').value = '';
      byId('send').textContent = 'Stop';
      running = new AbortController();
      await converse(text, running.signal);
      running = null;
      byId('send').textContent = 'Send';
    }
  });
  byId('clear').addEventListener('click', () => {
    running?.abort();
    messages = [];
    byId('transcript').replaceChildren();
  });
}
