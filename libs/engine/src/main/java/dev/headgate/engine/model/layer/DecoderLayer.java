package dev.headgate.engine.model.layer;

/** One layer: what mixes the tokens, then what works on each alone. */
public record DecoderLayer(Sublayer mixer, Sublayer mlp) {}
