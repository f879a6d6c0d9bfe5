package dev.headgate.router.request;

/**
 * A request that goes to another engine as its client wrote it. The router has no tokenizer for it, so its token ids
 * are stand-ins, which only give its size and what it shares with other prompts. Call it on the dispatcher's loop.
 */
public interface Passthrough {
    /** Whether another worker could take over, given what the client has been sent. */
    boolean canMove();
}
