/** vLLM as a worker, alone or as the prefill or decode half of NIXL's protocol. */
@NullMarked
package dev.headgate.router.workers.vllm;

import org.jspecify.annotations.NullMarked;
