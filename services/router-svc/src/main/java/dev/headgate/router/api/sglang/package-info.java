/** SGLang's own routes, and those for tokenizing, which vLLM has too. */
@NullMarked
package dev.headgate.router.api.sglang;

import org.jspecify.annotations.NullMarked;
