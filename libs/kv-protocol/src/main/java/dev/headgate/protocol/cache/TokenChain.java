package dev.headgate.protocol.cache;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/** A sequence's tokens, and the keys of its full pages, which are hashed when first asked for. */
public final class TokenChain {
    private final int pageTokens;
    private final PrefixHash scope;
    private final List<PrefixHash> hashes = new ArrayList<>();
    private int[] tokens;
    private int length;

    public TokenChain(int pageTokens, PrefixHash scope, int[] prompt, int[] emitted) {
        this.pageTokens = pageTokens;
        this.scope = scope;
        this.length = prompt.length + emitted.length;
        // The prompt's array is never written to: it is full, so the first append replaces it.
        this.tokens = emitted.length == 0 ? prompt : Arrays.copyOf(prompt, length);
        System.arraycopy(emitted, 0, tokens, prompt.length, emitted.length);
    }

    public int length() {
        return length;
    }

    public int pageTokens() {
        return pageTokens;
    }

    /** The most pages that a cache can supply. The last token must be run, to get logits. */
    public int reusablePages() {
        return (length - 1) / pageTokens;
    }

    /** The backing array, which may be longer than the sequence. */
    public int[] tokens() {
        return tokens;
    }

    public void append(int token) {
        makeRoom(1);
        tokens[length++] = token;
    }

    /** The backing array, with guesses after the sequence's end. They last until the next change. */
    public int[] followedBy(int[] guesses) {
        makeRoom(guesses.length);
        System.arraycopy(guesses, 0, tokens, length, guesses.length);
        return tokens;
    }

    private void makeRoom(int more) {
        if (length + more > tokens.length) {
            tokens = Arrays.copyOf(tokens, length + length / 2 + Math.max(more, pageTokens));
        }
    }

    /** Names a page, or the recurrent state at that page's end. */
    public PrefixHash key(Block.Kind kind, int page) {
        Objects.checkIndex(page, length / pageTokens);
        while (hashes.size() <= page) {
            PrefixHash before = hashes.isEmpty() ? scope : hashes.getLast();
            hashes.add(before.extend(tokens, hashes.size() * pageTokens, pageTokens));
        }
        return kind == Block.Kind.PAGE ? hashes.get(page) : hashes.get(page).tail();
    }
}
