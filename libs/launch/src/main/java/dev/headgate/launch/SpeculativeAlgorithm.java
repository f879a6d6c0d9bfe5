package dev.headgate.launch;

/** Where speculative decoding's drafts come from, by SGLang's names. */
public enum SpeculativeAlgorithm {
    NGRAM,
    STANDALONE,
    NONE
}
