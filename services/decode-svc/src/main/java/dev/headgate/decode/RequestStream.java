package dev.headgate.decode;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.Engine;
import dev.headgate.engine.JobEvent;
import dev.headgate.protocol.handover.Borrower;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.FromDecode;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Progress;
import dev.headgate.protocol.message.ToDecode;
import dev.headgate.protocol.message.Token;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.trace.Tracing;
import dev.headgate.worker.Worker;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.StatusCode;
import java.util.List;
import java.util.Locale;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/**
 * One attempt at one request: its stream from the router, its engine job and, whenever the job needs a prompt's KV, its
 * transfer session on prefill. Any failure ends the attempt; the router decides what comes next.
 */
final class RequestStream implements Channel.Listener<ToDecode> {
    private static final Logger LOG = Logger.getLogger(RequestStream.class);

    private record Running(ToDecode.Start start, Engine.Ticket ticket, Span span) {}

    private final RequestStreams streams;
    private final Worker worker;
    private final Channel<ToDecode, FromDecode> router;
    private @Nullable Running running;
    private @Nullable Borrower session;
    private int sessionsOpened;

    RequestStream(RequestStreams streams, Worker worker, Channel<ToDecode, FromDecode> router) {
        this.streams = streams;
        this.worker = worker;
        this.router = router;
    }

    @Override
    public void onMessage(ToDecode message) {
        switch (message) {
            case ToDecode.Start _
            when running != null -> fail(new Failure(Failure.Cause.INVALID_REQUEST, "the stream has already started"));
            case ToDecode.Start start ->
                worker.refusal(start.decode().epoch()).ifPresentOrElse(this::fail, () -> start(start));
        }
    }

    @Override
    public void onLost(String reason) {
        stop(reason);
    }

    private void start(ToDecode.Start start) {
        switch (worker.submit(streams.job(start), this::onEvent)) {
            case Engine.Submission.Refused(Failure failure) -> fail(failure);
            case Engine.Submission.Accepted(Engine.Ticket ticket) ->
                running = new Running(
                        start,
                        ticket,
                        worker.tracing()
                                .serving("attempt", start.generation())
                                .setAttribute(
                                        "headgate.attempt", start.generation().attempt() + 1)
                                .startSpan());
        }
    }

    private void onEvent(JobEvent event) {
        if (running == null) {
            return;
        }
        switch (event) {
            case JobEvent.Reserved reserved -> openSession(running, reserved);
            case JobEvent.Prefilled prefilled -> router.send(prefilled.progress());
            case JobEvent.Preempted _ -> reach(FromDecode.Milestone.PREEMPTED);
            case JobEvent.Emitted(Token token) -> router.send(token);
            case JobEvent.Failed(Failure failure) -> fail(failure);
            case JobEvent.Finished(FinishReason reason) -> {
                router.sendAndClose(new FromDecode.Finished(reason));
                stop("finished");
            }
        }
    }

    /** A preempted job opens another transfer session when it resumes. */
    private void openSession(Running job, JobEvent.Reserved reserved) {
        Generation generation = Tracing.under(job.span(), reserved.generation());
        String name = generation.requestId() + "/" + generation.attempt() + "/" + sessionsOpened++;
        reach(FromDecode.Milestone.ROOM_OPENED);
        session = streams.openSession(
                job.start(),
                name,
                new JobEvent.Reserved(generation, reserved.slots(), reserved.held()),
                new TransferListener(name, job.ticket()));
    }

    private void reach(FromDecode.Milestone milestone) {
        router.send(new FromDecode.Reached(milestone));
        requireNonNull(running).span().addEvent(milestone.name().toLowerCase(Locale.ROOT));
    }

    private void fail(Failure failure) {
        router.sendAndClose(failure);
        if (running != null) {
            running.span().setStatus(StatusCode.ERROR, failure.message());
        }
        stop(failure.message());
    }

    private void stop(String reason) {
        if (running == null) {
            return;
        }
        LOG.debugf("request %s ended: %s", running.start().generation().requestId(), reason);
        running.span().setAttribute("headgate.ending", reason).end();
        if (session == null) {
            running.ticket().close();
        } else {
            // The ticket, and so the pages, are given up only once no read can land in them.
            session.cancel();
        }
        running = null;
    }

    private final class TransferListener implements Borrower.Listener {
        private final String name;
        private final Engine.Ticket ticket;
        private @Nullable Token first;

        TransferListener(String name, Engine.Ticket ticket) {
            this.name = name;
            this.ticket = ticket;
        }

        @Override
        public void onProgress(Progress progress) {
            router.send(progress);
        }

        @Override
        public void onFirstTokens(List<Token> tokens) {
            first = tokens.getFirst();
            router.send(first);
            FinishReason reason = requireNonNull(running).start().generation().finishAt(first);
            if (reason != null) {
                // The transfer goes on without it, so that the next turn finds the prompt cached here.
                router.sendAndClose(new FromDecode.Finished(reason));
                running.span().setAttribute("headgate.ending", "finished").end();
                running = null;
            }
        }

        @Override
        public void onRead(String transport, long bytes) {
            streams.countRead(transport, bytes);
        }

        @Override
        public void onConfirmed() {
            Borrower confirmed = requireNonNull(session);
            streams.countTransfer(confirmed.readingTime());
            session = null;
            streams.closeSession(name);
            ticket.filled(requireNonNull(first), confirmed::sealOf);
            if (running == null) {
                ticket.close();
            } else {
                reach(FromDecode.Milestone.HANDED_OVER);
            }
        }

        @Override
        public void onFailed(Failure failure) {
            if (running == null) {
                LOG.warnf("The KV transfer %s failed after its reply had ended: %s", name, failure.message());
            }
            fail(failure);
        }

        @Override
        public void onAbandoned() {
            streams.closeSession(name);
            ticket.close();
        }
    }
}
