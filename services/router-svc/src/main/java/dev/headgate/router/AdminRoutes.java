package dev.headgate.router;

import static dev.headgate.router.AdminGate.onLoop;
import static dev.headgate.router.AdminGate.show;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.launch.WorkerUrl;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.AdminGate.Answer;
import dev.headgate.router.access.KeyCheck;
import dev.headgate.router.dispatch.Dispatcher;
import dev.headgate.router.fleet.Fleet;
import dev.headgate.router.fleet.WorkerStatus;
import dev.headgate.router.openai.ApiError;
import dev.headgate.router.openai.SmallBody;
import io.vertx.core.Future;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import java.net.URI;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jboss.logging.Logger;

/** The routes that inspect or change the cluster. */
final class AdminRoutes {
    private static final Logger LOG = Logger.getLogger(AdminRoutes.class);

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
        var gate = new AdminGate(router, keyCheck);
        gate.route("/status", Map.of("GET", _ -> show(StatusJson.cluster(dispatcher))));
        gate.route(
                "/workers",
                Map.of(
                        "GET",
                        _ -> show(StatusJson.workers(fleet.snapshot())),
                        "POST",
                        this::add,
                        "DELETE",
                        this::remove));
        gate.route("/workers/drain", Map.of("POST", this::drain));
        gate.route("/prometheus/targets", Map.of("GET", _ -> show(StatusJson.scrapeTargets(fleet.snapshot()))));
        gate.route("/flush_cache", Map.of("POST", this::flush));
    }

    private Future<Answer> add(RoutingContext routing) {
        return SmallBody.receive(routing).compose(body -> {
            URI url = body.get("url", WorkerUrl::parse);
            LoadReport.Role role = body.get("role", AdminRoutes::role);
            return onLoop(loop, routing, () -> add(url, role));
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
            return onLoop(loop, routing, () -> {
                if (fleet.drain(url)) {
                    LOG.infof("worker %s gets no new work", url);
                }
                return new Answer(200, describe(url));
            });
        });
    }

    private Future<Answer> remove(RoutingContext routing) {
        URI url = SmallBody.parse("url", onlyUrl(routing), WorkerUrl::parse);
        return onLoop(loop, routing, () -> {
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

    private static LoadReport.Role role(String text) {
        return switch (text) {
            case "prefill" -> LoadReport.Role.PREFILL;
            case "decode" -> LoadReport.Role.DECODE;
            default -> throw new IllegalArgumentException("expected prefill or decode");
        };
    }
}
