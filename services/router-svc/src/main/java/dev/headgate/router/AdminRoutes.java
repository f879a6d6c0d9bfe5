package dev.headgate.router;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.launch.WorkerUrl;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.access.KeyCheck;
import dev.headgate.router.dispatch.Dispatcher;
import dev.headgate.router.fleet.Fleet;
import dev.headgate.router.fleet.WorkerStatus;
import dev.headgate.router.openai.ApiError;
import dev.headgate.router.openai.SmallBody;
import io.vertx.core.Future;
import io.vertx.core.http.HttpHeaders;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import java.net.URI;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jboss.logging.Logger;

/** {@code /status}, {@code /workers} and {@code /flush_cache}: the routes that inspect or change the cluster. */
final class AdminRoutes {
    private static final Logger LOG = Logger.getLogger(AdminRoutes.class);

    private record Answer(int status, ObjectNode body) {}

    private final Dispatcher dispatcher;
    private final Fleet fleet;
    private final Loop loop;
    private final KeyCheck keyCheck;

    AdminRoutes(Dispatcher dispatcher, Loop loop, KeyCheck keyCheck) {
        this.dispatcher = dispatcher;
        this.fleet = dispatcher.fleet();
        this.loop = loop;
        this.keyCheck = keyCheck;
    }

    void register(Router router) {
        route(router, "/status", Map.of("GET", _ -> show(StatusJson.cluster(dispatcher))));
        route(
                router,
                "/workers",
                Map.of(
                        "GET",
                        _ -> show(StatusJson.workers(fleet.snapshot())),
                        "POST",
                        this::add,
                        "DELETE",
                        this::remove));
        route(router, "/workers/drain", Map.of("POST", this::drain));
        route(router, "/flush_cache", Map.of("POST", this::flush));
    }

    private void route(Router router, String path, Map<String, Function<RoutingContext, Future<Answer>>> methods) {
        String allowed = String.join(", ", new TreeSet<>(methods.keySet()));
        router.route(path)
                .handler(routing -> Future.succeededFuture()
                        .compose(_ -> {
                            keyCheck.requireAdmin(routing.request());
                            var method = methods.get(routing.request().method().name());
                            if (method == null) {
                                routing.response().putHeader(HttpHeaders.ALLOW, allowed);
                                throw ApiError.of(405, "method_not_allowed", "This route takes only " + allowed + ".");
                            }
                            return method.apply(routing);
                        })
                        .onComplete(answer -> send(routing, answer), failure -> fail(routing, failure)));
    }

    private static Future<Answer> show(ObjectNode body) {
        return Future.succeededFuture(new Answer(200, body));
    }

    private Future<Answer> add(RoutingContext routing) {
        return SmallBody.receive(routing).compose(body -> {
            URI url = body.get("url", WorkerUrl::parse);
            LoadReport.Role role = body.get("role", AdminRoutes::role);
            return onLoop(routing, () -> add(url, role));
        });
    }

    private Answer add(URI url, LoadReport.Role role) {
        Optional<WorkerStatus> known = find(url);
        if (known.isPresent() && known.get().role() != role) {
            throw ApiError.of(409, "worker_exists", url + " is listed with the other role; remove it first.");
        }
        if (known.isEmpty() && fleet.snapshot().size() >= Fleet.MAX_WORKERS) {
            throw ApiError.of(409, "too_many_workers", "A router takes at most " + Fleet.MAX_WORKERS + " workers.");
        }
        if (fleet.add(url, role)) {
            LOG.infof("worker %s was added as %s", url, role.name().toLowerCase(Locale.ROOT));
        }
        return new Answer(known.isEmpty() ? 201 : 200, describe(url));
    }

    private Future<Answer> drain(RoutingContext routing) {
        return SmallBody.receive(routing).compose(body -> {
            URI url = body.get("url", WorkerUrl::parse);
            return onLoop(routing, () -> {
                if (fleet.drain(url)) {
                    LOG.infof("worker %s gets no new work", url);
                }
                return new Answer(200, describe(url));
            });
        });
    }

    private Future<Answer> remove(RoutingContext routing) {
        URI url = SmallBody.parse("url", onlyUrl(routing), WorkerUrl::parse);
        return onLoop(routing, () -> {
            ObjectNode last = describe(url);
            fleet.remove(url);
            LOG.infof("worker %s was removed", url);
            return new Answer(200, last);
        });
    }

    private Future<Answer> flush(RoutingContext routing) {
        List<String> asked = routing.queryParam("tier");
        Tier deepest =
                asked.isEmpty() ? Tier.DISK : SmallBody.parse("tier", String.join(",", asked), AdminRoutes::tier);
        return Future.fromCompletionStage(
                        CompletableFuture.completedFuture(deepest).thenComposeAsync(fleet::flush, loop),
                        routing.vertx().getOrCreateContext())
                .map(problems -> flushed(deepest, problems));
    }

    private static Answer flushed(Tier deepest, Map<URI, Optional<String>> problems) {
        List<String> failures = problems.entrySet().stream()
                .flatMap(worker -> worker.getValue().map(problem -> worker.getKey() + ": " + problem).stream())
                .toList();
        int flushed = problems.size() - failures.size();
        LOG.infof(
                "the caches of %d of %d workers were flushed down to the %s tier",
                flushed, problems.size(), deepest.label());
        if (!failures.isEmpty()) {
            throw ApiError.of(
                    503,
                    "flush_incomplete",
                    flushed + " of " + problems.size() + " workers were flushed. " + String.join("; ", failures));
        }
        return new Answer(
                200,
                JsonNodeFactory.instance
                        .objectNode()
                        .put("flushed_workers", flushed)
                        .put("tier", deepest.label()));
    }

    private static Tier tier(String text) {
        return Stream.of(Tier.DEVICE, Tier.HOST, Tier.DISK)
                .filter(tier -> tier.label().equals(text))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("expected device, host or disk"));
    }

    private static String onlyUrl(RoutingContext routing) {
        List<String> urls = routing.queryParam("url");
        if (urls.size() != 1) {
            throw new ApiError(
                    400,
                    "missing_required_parameter",
                    "url",
                    "Name one worker, as in /workers?url=http://HOST:PORT.",
                    null);
        }
        return urls.getFirst();
    }

    private ObjectNode describe(URI url) {
        return StatusJson.worker(
                find(url).orElseThrow(() -> ApiError.of(404, "worker_not_found", "There is no worker " + url + ".")));
    }

    private Optional<WorkerStatus> find(URI url) {
        return fleet.snapshot().stream()
                .filter(worker -> worker.url().equals(url))
                .findFirst();
    }

    private Future<Answer> onLoop(RoutingContext routing, Supplier<Answer> change) {
        return Future.fromCompletionStage(
                CompletableFuture.supplyAsync(change, loop), routing.vertx().getOrCreateContext());
    }

    private static LoadReport.Role role(String text) {
        return switch (text) {
            case "prefill" -> LoadReport.Role.PREFILL;
            case "decode" -> LoadReport.Role.DECODE;
            default -> throw new IllegalArgumentException("expected prefill or decode");
        };
    }

    private static void send(RoutingContext routing, Answer answer) {
        routing.request().resume();
        routing.response()
                .setStatusCode(answer.status())
                .putHeader(HttpHeaders.CONTENT_TYPE, "application/json")
                .end(answer.body().toString());
    }

    private static void fail(RoutingContext routing, Throwable failure) {
        switch (failure) {
            case CompletionException wrapper when wrapper.getCause() != null -> fail(routing, wrapper.getCause());
            case ApiError error -> error.send(routing);
            default -> routing.fail(failure);
        }
    }
}
