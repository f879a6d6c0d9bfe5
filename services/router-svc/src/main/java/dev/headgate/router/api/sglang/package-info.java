/** The routes that SGLang's clients expect. */
@NullMarked
package dev.headgate.router.api.sglang;

import org.jspecify.annotations.NullMarked;
