// Calls to the router. The key lives only as long as this tab.
const KEY = 'headgate-admin-key';
const TIMEOUT_MS = 5_000;

export class ApiError extends Error {
  constructor(status, error) {
    super(error.message);
    this.status = status;
    this.code = error.code;
  }
}

/** The browser's own words for a failed connection tell an operator nothing. */
export const inWords = (error) => (error instanceof ApiError ? error.message : 'The router does not answer.');

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const setKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);

function call(path, options) {
  const headers = hasKey() ? { authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {};
  return fetch(path, { ...options, headers: { ...headers, 'content-type': 'application/json' } });
}

/** An error page that is not the router's comes from a proxy, and fails to parse. */
export async function requireOk(response) {
  if (!response.ok) throw new ApiError(response.status, (await response.json()).error);
  return response;
}

export async function get(path) {
  return (await requireOk(await call(path, { signal: AbortSignal.timeout(TIMEOUT_MS) }))).json();
}

export const post = (path, body, signal) => call(path, { method: 'POST', body: JSON.stringify(body), signal });

/** The JSON of each server-sent event. */
export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const parts = (pending + chunk.value).split('\n\n');
    pending = parts.pop();
    for (const part of parts) {
      const data = part.replace(/^data: /, '');
      if (data !== '[DONE]') yield JSON.parse(data);
    }
  }
}
