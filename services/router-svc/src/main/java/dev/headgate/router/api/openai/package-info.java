/** OpenAI's chat completions, completions and list of models, with the fields that vLLM and SGLang have added. */
@NullMarked
package dev.headgate.router.api.openai;

import org.jspecify.annotations.NullMarked;
