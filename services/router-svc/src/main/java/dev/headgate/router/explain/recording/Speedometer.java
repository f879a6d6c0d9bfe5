package dev.headgate.router.explain.recording;

import java.util.HashMap;
import java.util.Map;

/** Times the tokens of the present sample. Any thread may call it. */
public final class Speedometer {
    private final Map<Integer, Integer> firstTokens = new HashMap<>();
    private final Map<Integer, Integer> tokenGaps = new HashMap<>();
    private long outputTokens;

    public synchronized void onFirstToken(long nanos) {
        firstTokens.merge(Speed.Histogram.bucket(nanos), 1, Integer::sum);
    }

    public synchronized void onTokenGap(long nanos) {
        tokenGaps.merge(Speed.Histogram.bucket(nanos), 1, Integer::sum);
    }

    public synchronized void onTokens(int count) {
        outputTokens += count;
    }

    synchronized Speed read(boolean reset) {
        var speed = new Speed(
                new Speed.Histogram(Map.copyOf(firstTokens)), new Speed.Histogram(Map.copyOf(tokenGaps)), outputTokens);
        if (reset) {
            firstTokens.clear();
            tokenGaps.clear();
            outputTokens = 0;
        }
        return speed;
    }
}
