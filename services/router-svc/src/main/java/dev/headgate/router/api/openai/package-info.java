/** The routes that OpenAI's clients expect. */
@NullMarked
package dev.headgate.router.api.openai;

import org.jspecify.annotations.NullMarked;
