package dev.headgate.router.api.http;

import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.MaxMessagesRecvByteBufAllocator;
import io.netty.channel.ServerChannel;
import io.netty.channel.SingleThreadEventLoop;
import io.netty.util.AttributeKey;
import io.netty.util.concurrent.EventExecutor;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.core.http.HttpVersion;
import io.vertx.core.impl.VertxInternal;
import io.vertx.core.net.impl.ConnectionBase;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.SequencedMap;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Bounds the number of client connections, and how long one may be without a request. One with a request is never
 * closed here. It works on Netty's listening socket, since Vert.x shows a connection only after its TLS handshake or its
 * first bytes, and Quarkus's own cap would let silent sockets shut everyone else out.
 *
 * <p>Vert.x runs a response's end handlers under its connection's lock, on any thread. So nothing here may call a request
 * while it holds this guard's lock.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A failed close leaves nothing to do.
public final class ConnectionGuard {
    private static final AttributeKey<Client> CLIENT = AttributeKey.valueOf(ConnectionGuard.class, "client");
    private static final int SWEEPS_PER_TIMEOUT = 10;

    private final ConnectionLimits limits;

    /** Each with the time at which it came here, oldest first. A client that has a request is in neither. */
    private final SequencedMap<Client, Long> awaitingHeaders = new LinkedHashMap<>();

    private final SequencedMap<Client, Long> idle = new LinkedHashMap<>();

    /** Those that are being closed count, since they still hold a descriptor. */
    private int sockets;

    private int clients;
    private final AtomicLong turnedAway = new AtomicLong();
    private int requests;

    public ConnectionGuard(ConnectionLimits limits) {
        this.limits = limits;
    }

    public void watchRequests(Router router) {
        router.route().order(Integer.MIN_VALUE).handler(this::onRequest);
    }

    /** Call once the server listens. */
    public void watchSockets(Vertx vertx, int port) {
        for (EventExecutor loop : ((VertxInternal) vertx).getAcceptorEventLoopGroup()) {
            loop.submit(() -> ((SingleThreadEventLoop) loop)
                            .registeredChannelsIterator()
                            .forEachRemaining(channel -> {
                                if (channel instanceof ServerChannel
                                        && channel.localAddress() instanceof InetSocketAddress address
                                        && address.getPort() == port) {
                                    watch(channel);
                                }
                            }))
                    .syncUninterruptibly();
        }
    }

    /** The requests that it has refused since the router's start. */
    public long turnedAway() {
        return turnedAway.get();
    }

    public synchronized int connections() {
        return sockets;
    }

    private void watch(Channel listener) {
        // Netty would accept 16 sockets before it reports the first, and so overshoot the limit.
        listener.config()
                .<MaxMessagesRecvByteBufAllocator>getRecvByteBufAllocator()
                .maxMessagesPerRead(1);
        listener.pipeline().addFirst(new ChannelInboundHandlerAdapter() {
            @Override
            public void channelRead(ChannelHandlerContext context, Object accepted) {
                var client = new Client((Channel) accepted);
                onAccept(client);
                // This gives it an event loop, without which it can be neither watched nor closed.
                context.fireChannelRead(accepted);
                client.channel.closeFuture().addListener(_ -> onClose(client, listener));
                makeRoom(listener);
            }
        });
        long nanos = limits.headerTimeout().toNanos() / SWEEPS_PER_TIMEOUT;
        Future<?> sweeps = listener.eventLoop().scheduleAtFixedRate(this::sweep, nanos, nanos, TimeUnit.NANOSECONDS);
        listener.closeFuture().addListener(_ -> sweeps.cancel(false));
    }

    private synchronized void onAccept(Client client) {
        client.channel.attr(CLIENT).set(client);
        client.channel.pipeline().addFirst(client);
        sockets++;
        clients++;
        awaitingHeaders.put(client, System.nanoTime());
    }

    /** Takes from the larger group, so that neither silent nor kept-alive connections can crowd the others out. */
    private synchronized void makeRoom(Channel listener) {
        SequencedMap<Client, Long> larger = awaitingHeaders.size() > idle.size() ? awaitingHeaders : idle;
        if (clients - limits.spare() > limits.max() && !larger.isEmpty()) {
            close(larger.firstEntry().getKey());
        }
        pace(listener);
    }

    /** Other threads do the closing, and a flood could outrun them. */
    private void pace(Channel listener) {
        listener.config().setAutoRead(sockets - limits.spare() <= limits.max());
    }

    private synchronized void onClose(Client client, Channel listener) {
        forget(client);
        sockets--;
        if (sockets - limits.spare() == limits.max()) {
            listener.eventLoop().execute(() -> resume(listener));
        }
    }

    private synchronized void resume(Channel listener) {
        pace(listener);
    }

    private synchronized void sweep() {
        closeOlderThan(limits.headerTimeout(), awaitingHeaders);
        closeOlderThan(limits.idleTimeout(), idle);
    }

    private void closeOlderThan(Duration age, SequencedMap<Client, Long> group) {
        while (!group.isEmpty() && System.nanoTime() - group.firstEntry().getValue() > age.toNanos()) {
            close(group.firstEntry().getKey());
        }
    }

    private void close(Client client) {
        forget(client);
        // Past the handlers, which would first wait for a flush that a client need not allow.
        ChannelHandlerContext first = client.channel.pipeline().firstContext();
        if (first != null) {
            first.close();
        }
    }

    private void forget(Client client) {
        if (!client.gone) {
            client.gone = true;
            awaitingHeaders.remove(client);
            idle.remove(client);
            clients--;
            requests -= client.requests;
        }
    }

    private void onRequest(RoutingContext routing) {
        HttpServerRequest request = routing.request();
        Client client =
                ((ConnectionBase) request.connection()).channel().attr(CLIENT).get();
        if (client == null) { // It was accepted in the moment before watchSockets.
            routing.next();
            return;
        }
        client.latest.set(request);
        boolean fits = begin(client, request.version() == HttpVersion.HTTP_2);
        var ended = new AtomicBoolean();
        routing.addEndHandler(_ -> {
            if (!ended.getAndSet(true)) {
                // An idle connection must not keep a request and its handlers in memory.
                client.forgetEndedRequest();
                end(client);
            }
        });
        // Probes, the status and changes to the workers are brief, and are needed most when the router is full.
        if (fits
                || request.method().equals(HttpMethod.GET)
                || routing.normalizedPath().startsWith("/workers")) {
            routing.next();
        } else {
            turnedAway.incrementAndGet();
            String message = "The server is at its limit of " + limits.max() + " connections with a request.";
            ApiError.retryable(503, "too_many_connections", message, Duration.ofSeconds(1))
                    .send(routing, ErrorFormat.OPENAI);
        }
    }

    /** Each stream of HTTP/2 counts, since it may need connections to other engines. */
    private synchronized boolean begin(Client client, boolean multiplexed) {
        if (!client.gone) {
            awaitingHeaders.remove(client);
            idle.remove(client);
            client.multiplexed = multiplexed;
            client.requests++;
            requests++;
        }
        return requests <= limits.max();
    }

    private synchronized void end(Client client) {
        if (!client.gone) {
            requests--;
            if (--client.requests == 0) {
                idle.put(client, System.nanoTime());
            }
        }
    }

    /** HTTP/2's pings do not announce a request, and nor does the body of one that was refused early. */
    private synchronized void onBytes(Client client) {
        if (!client.multiplexed && client.latest.get() == null && idle.remove(client) != null) {
            awaitingHeaders.put(client, System.nanoTime());
        }
    }

    private final class Client extends ChannelInboundHandlerAdapter {
        final Channel channel;
        int requests;
        boolean multiplexed;
        boolean gone;

        /** Until its body is known to have ended. */
        final AtomicReference<@Nullable HttpServerRequest> latest = new AtomicReference<>();

        Client(Channel channel) {
            this.channel = channel;
        }

        void forgetEndedRequest() {
            latest.updateAndGet(request -> request == null || request.isEnded() ? null : request);
        }

        @Override
        public void channelRead(ChannelHandlerContext context, Object bytes) {
            forgetEndedRequest();
            onBytes(this);
            context.fireChannelRead(bytes);
        }
    }
}
