/**
 * Other engines, for the router to stand in front of. SGLang and vLLM need a GPU, so they have strict fakes that run in
 * this process. llama-server, Ollama and the smg router are the real programs: a test that starts one is tagged
 * {@code engines}, and {@code scripts/engines-check} installs them and runs it.
 */
package dev.headgate.e2e.engines;
