package dev.headgate.prefill;

import dev.headgate.engine.Engine;
import dev.headgate.engine.Job;
import dev.headgate.engine.JobEvent;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.cache.Outgoing;
import dev.headgate.protocol.cache.Slots;
import dev.headgate.protocol.handover.Lender;
import dev.headgate.protocol.handover.PeerBlocks;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.FromPrefill;
import dev.headgate.protocol.message.Progress;
import dev.headgate.protocol.message.ToPrefill;
import dev.headgate.protocol.message.Token;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.net.Route;
import dev.headgate.protocol.net.Wire;
import dev.headgate.protocol.transport.Http2Transport;
import dev.headgate.protocol.transport.KvTransport;
import dev.headgate.worker.Backend;
import dev.headgate.worker.Worker;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.StatusCode;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/**
 * The open transfer sessions. Each is one stream from decode, one engine job, and the pages that the job keeps pinned.
 */
public final class TransferSessions implements Http2Transport.Finder {
    private static final Logger LOG = Logger.getLogger(TransferSessions.class);

    private final Worker worker;
    private final KvTransport fromDecode;
    private final Map<String, Lender> lenders = new HashMap<>();

    /** @param fromDecode reads what a decode worker holds and this one lacks; any thread may use it */
    public TransferSessions(Worker worker, KvTransport fromDecode) {
        this.worker = worker;
        this.fromDecode = fromDecode;
    }

    public Wire.Acceptor acceptor() {
        return Channel.acceptor(worker.loop(), Route.ROOM, TransferSession::new);
    }

    @Override
    public @Nullable Supplier<Outgoing> find(String sessionId, Block.Kind kind, int index) {
        Lender lender = lenders.get(sessionId);
        return lender == null ? null : lender.find(kind, index);
    }

    private record OpenSession(String sessionId, Lender lender, Engine.Ticket ticket, Span span) {}

    private final class TransferSession implements Channel.Listener<ToPrefill> {
        private final Channel<ToPrefill, FromPrefill> decode;
        private @Nullable OpenSession session;

        TransferSession(Channel<ToPrefill, FromPrefill> decode) {
            this.decode = decode;
        }

        @Override
        public void onMessage(ToPrefill message) {
            if (message instanceof ToPrefill.Open open && session == null) {
                worker.refusal(open.epoch()).or(() -> refusal(open)).ifPresentOrElse(this::fail, () -> open(open));
            } else if (message instanceof ToPrefill.Release && session != null) {
                session.lender().confirm();
                close("released");
            } else {
                fail(new Failure(Failure.Cause.INVALID_REQUEST, "a message came out of turn"));
            }
        }

        private Optional<Failure> refusal(ToPrefill.Open open) {
            Fingerprint ours = worker.backend().orElseThrow().fingerprint();
            Optional<String> difference = ours.difference(open.fingerprint());
            if (difference.isPresent()) {
                return Optional.of(
                        new Failure(Failure.Cause.MISMATCH, "prefill and decode differ in " + difference.get()));
            }
            if (lenders.containsKey(open.room())) {
                return Optional.of(new Failure(Failure.Cause.UNAVAILABLE, "the transfer session is already open"));
            }
            if (open.heldPages() >= ours.layout().pagesFor(open.generation().knownTokens())) {
                return Optional.of(
                        new Failure(Failure.Cause.INVALID_REQUEST, "the count of held pages is out of range"));
            }
            return Optional.empty();
        }

        private void open(ToPrefill.Open open) {
            PeerBlocks held = open.heldPages() == 0 ? null : new PeerBlocks(fromDecode, open);
            switch (worker.submit(new Job.Lend(open.generation(), held), this::onEvent)) {
                case Engine.Submission.Refused(Failure failure) -> fail(failure);
                case Engine.Submission.Accepted(Engine.Ticket ticket) -> {
                    Backend backend = worker.backend().orElseThrow();
                    var lender = new Lender(
                            worker.loop(),
                            worker.background(),
                            backend.pool(),
                            backend.exposure(),
                            decode,
                            open.heldPages());
                    session = new OpenSession(
                            open.room(),
                            lender,
                            ticket,
                            worker.tracing()
                                    .serving("room", open.generation())
                                    .setAttribute("headgate.held_pages", open.heldPages())
                                    .startSpan());
                    lenders.put(open.room(), lender);
                }
            }
        }

        private void onEvent(JobEvent event) {
            if (session == null) {
                return;
            }
            switch (event) {
                case JobEvent.Prefilled(Progress progress, Slots slots, List<Token> tokens) -> {
                    session.span()
                            .setAttribute("headgate.cached_tokens", progress.cachedTokens())
                            .setAttribute(
                                    "headgate.computed_tokens", progress.computedTokens() - progress.cachedTokens());
                    session.lender().offer(slots, progress, tokens, session.ticket()::checksums);
                }
                case JobEvent.Failed(Failure failure) -> fail(failure);
                case JobEvent.Reserved _, JobEvent.Preempted _, JobEvent.Emitted _, JobEvent.Finished _ ->
                    throw new IllegalStateException(
                            "a prompt for KV transfer got " + event.getClass().getSimpleName());
            }
        }

        @Override
        public void onLost(String reason) {
            close(reason);
        }

        private void fail(Failure failure) {
            decode.sendAndClose(failure);
            if (session != null) {
                session.span().setStatus(StatusCode.ERROR, failure.message());
            }
            close(failure.message());
        }

        /** The stream has closed by now, so no confirmation can follow the unpinning. */
        private void close(String reason) {
            if (session != null) {
                LOG.debugf("transfer session %s ended: %s", session.sessionId(), reason);
                lenders.remove(session.sessionId());
                session.ticket().close();
                session.span().setAttribute("headgate.ending", reason).end();
                session = null;
            }
        }
    }
}
