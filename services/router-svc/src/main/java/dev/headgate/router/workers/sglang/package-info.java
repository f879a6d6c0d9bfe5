/** SGLang as a worker, alone or as a prefill or decode half. */
@NullMarked
package dev.headgate.router.workers.sglang;

import org.jspecify.annotations.NullMarked;
