/** OpenAI's Responses API, and the store that lets one response go on from another. */
@NullMarked
package dev.headgate.router.api.responses;

import org.jspecify.annotations.NullMarked;
