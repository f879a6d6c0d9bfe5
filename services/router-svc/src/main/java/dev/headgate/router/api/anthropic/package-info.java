/** Anthropic's Messages API. */
@NullMarked
package dev.headgate.router.api.anthropic;

import org.jspecify.annotations.NullMarked;
