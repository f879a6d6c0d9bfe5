package dev.headgate.router.relay;

import com.carrotsearch.hppc.IntArrayList;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Stands in for one model's tokenizer. It weighs a prompt's characters, scales that by what the engine's replies have
 * shown, and gives as many stand-in ids. Each id is a hash of the text so far, so prompts that begin alike have ids that
 * begin alike. Thread-safe.
 */
public final class PromptEstimator {
    private static final int MOST_TOKENS = 1 << 21;

    /** An image's or a sound's real size is not known, and is not learnt. */
    private static final int MEDIA_TOKENS = 1000;

    /** Each has a text, or an object with a {@code url} or {@code data}. */
    private static final Set<String> MEDIA_KEYS =
            Set.of("image_url", "audio_url", "video_url", "input_audio", "image_data", "file_data", "source");

    /** A lighter prompt mostly shows the template's size, and a heavier one the tokenizer's. */
    private static final double LIGHT = 64;

    /** A new scale changes the ids, and so makes placement forget which prefixes went where. */
    private static final double RESCALING_ERROR = 0.15;

    private static final double KEPT_PER_PROMPT = 0.99;
    private static final double MOST_SCALE = 4;
    private static final int MOST_TEMPLATE_TOKENS = 2048;

    /**
     * @param weight before scaling; zero if the prompt has ids or media, and so says nothing about text
     * @param textTokens as estimated without its media, which may be more than there are ids
     */
    public record Estimate(int[] ids, long textTokens, double weight) {}

    private final Map<EngineRoute, Double> templateTokens = new ConcurrentHashMap<>();
    private volatile double scale = 1;
    private double weighed = LIGHT;
    private double counted = LIGHT;

    /** @param mostTokens a longer prompt is not computed, so it has no more ids than this */
    public Estimate estimate(EngineRoute route, JsonNode body, long mostTokens) {
        var sketch = new Sketch(scale, (int) Math.clamp(mostTokens, 1, MOST_TOKENS));
        route.promptFields().forEach(field -> sketch.add(field, body.path(field), true));
        // After the text, so that a change in it leaves the other ids as they were.
        sketch.advance(sketch.plainText ? templateTokens.getOrDefault(route, 0.0) : 0);
        sketch.advance(sketch.ids.isEmpty() ? 1 : 0);
        return new Estimate(
                sketch.ids.toArray(),
                (long) sketch.tokens - (long) sketch.media * MEDIA_TOKENS,
                sketch.plainText ? sketch.weight : 0);
    }

    /** @param tokens what the engine counted for a prompt of this weight */
    synchronized void learn(EngineRoute route, double weight, int tokens) {
        if (weight >= LIGHT) {
            double text = tokens - templateTokens.getOrDefault(route, 0.0);
            weighed = KEPT_PER_PROMPT * weighed + weight;
            counted = KEPT_PER_PROMPT * counted + Math.clamp(text, weight / MOST_SCALE, weight * MOST_SCALE);
            scale = Math.abs(counted / weighed / scale - 1) > RESCALING_ERROR ? counted / weighed : scale;
        } else if (weight > 0) {
            double template = Math.clamp(tokens - scale * weight, 0, MOST_TEMPLATE_TOKENS);
            templateTokens.merge(route, template, (known, seen) -> 0.8 * known + 0.2 * seen);
        }
    }

    private static final class Sketch {
        final IntArrayList ids = new IntArrayList();
        private final double scale;
        private final int mostIds;
        double weight;
        double tokens;
        int media;
        boolean plainText = true;
        private int hash;

        Sketch(double scale, int mostIds) {
            this.scale = scale;
            this.mostIds = mostIds;
        }

        /** @param inLists whether only lists lie between the node and its field, so that a number is a token id */
        void add(String key, JsonNode node, boolean inLists) {
            JsonNode content = MEDIA_KEYS.contains(key) ? mediaIn(key, node) : MissingNode.getInstance();
            if (content.isTextual()) {
                media++;
                addOpaque(content.textValue().hashCode(), MEDIA_TOKENS);
            } else if (node.isObject()) {
                node.forEachEntry((name, value) -> {
                    addText(name.hashCode(), 1);
                    add(name, value, false);
                });
            } else if (node.isArray()) {
                node.forEach(item -> add(key, item, inLists));
            } else if (node.isNumber() && inLists) {
                addOpaque(node.intValue(), 1);
            } else {
                node.asText("").chars().forEach(character -> addText(character, weightOf(character)));
            }
        }

        /** Anthropic's {@code source} may also be a text document, and tools use that word as they please. */
        private static JsonNode mediaIn(String key, JsonNode node) {
            if (key.equals("source")
                    && !Set.of("base64", "url").contains(node.path("type").asText())) {
                return MissingNode.getInstance();
            }
            return node.isObject() ? node.path(node.has("url") ? "url" : "data") : node;
        }

        /** Roughly what the common vocabularies spend on it. */
        private static double weightOf(int character) {
            if (character >= 0x800) {
                return 0.8;
            }
            if (Character.isLetter(character)) {
                return character < 0x80 ? 0.22 : 0.4;
            }
            return character == ' ' ? 0.1 : 0.7;
        }

        private void addText(int value, double itsWeight) {
            hash = 31 * hash + value;
            weight += itsWeight;
            advance(scale * itsWeight);
        }

        private void addOpaque(int value, int count) {
            hash = 31 * hash + value;
            plainText = false;
            advance(count);
        }

        void advance(double moreTokens) {
            tokens += moreTokens;
            while (ids.size() + 1 <= tokens && ids.size() < mostIds) {
                ids.add(hash);
            }
        }
    }
}
