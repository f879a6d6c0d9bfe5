package dev.headgate.router.admission;

import dev.headgate.router.placement.Job;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.RequestTrace;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Admission's answer to a request that has just arrived. */
public sealed interface Decision {
    /**
     * @param firstToken from the request's arrival
     * @param ownSeconds of that, its own prefill
     * @param clusterSeconds how long all its prompts will keep all of prefill busy
     */
    record Prediction(Duration firstToken, RequestTrace.Ahead ahead, double ownSeconds, double clusterSeconds) {}

    Prediction prediction();

    /**
     * @param wouldRefuse whether only {@code --admission observe} has let it in
     * @param displaced another tenant's, which must leave the full queue for it
     */
    record Admit(
            Prediction prediction,
            boolean wouldRefuse,
            @Nullable Displaced displaced) implements Decision {}

    record Refuse(Prediction prediction, EndReason.Failed reason) implements Decision {}

    record Displaced(Job job, EndReason.Failed reason) {}
}
