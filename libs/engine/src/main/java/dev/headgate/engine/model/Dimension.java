package dev.headgate.engine.model;

import java.util.Optional;
import java.util.stream.Stream;

/** A size of a model that its ranks divide among them, under its key in config.json. */
public record Dimension(String key, int size) {
    public static Optional<String> indivisibleBy(int ranks, Dimension... dimensions) {
        return Stream.of(dimensions)
                .filter(dimension -> dimension.size % ranks != 0)
                .map(dimension -> dimension.key + " is " + dimension.size)
                .findFirst();
    }
}
