package dev.headgate.router;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Startup;
import dev.headgate.router.dispatch.Dispatcher;
import dev.headgate.router.dispatch.Phase;
import dev.headgate.router.dispatch.Pressure;
import dev.headgate.router.fleet.WorkerStatus;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/** The cluster and its workers as JSON, from their last reports. */
final class StatusJson {
    private StatusJson() {}

    static ObjectNode cluster(Dispatcher dispatcher) {
        Pressure pressure = dispatcher.census().pressure();
        ObjectNode json = JsonNodeFactory.instance
                .objectNode()
                .put("backlog_seconds", rounded(dispatcher.backlogSeconds()))
                .put("backlog_requests", pressure.backlogRequests())
                .put("backlog_tokens", pressure.backlogTokens())
                .put("deadline_seconds", rounded(pressure.deadlineSeconds()))
                .put("queued_requests", dispatcher.queuedRequests())
                .put("running_requests", dispatcher.runningRequests());
        ObjectNode stages = json.putObject("stages");
        for (Phase phase : Phase.afterIntake()) {
            stages.putObject(phase.code())
                    .put("requests", pressure.requests(phase))
                    .put("oldest_seconds", rounded(dispatcher.census().oldestSeconds(phase)));
        }
        return json.setAll(workers(dispatcher.fleet().snapshot()));
    }

    /** The workers, in the form of Prometheus's HTTP service discovery. */
    static ArrayNode scrapeTargets(List<WorkerStatus> workers) {
        ArrayNode groups = JsonNodeFactory.instance.arrayNode();
        for (WorkerStatus worker : workers) {
            ObjectNode group = groups.addObject();
            group.putArray("targets").add(worker.url().getAuthority());
            ObjectNode labels =
                    group.putObject("labels").put("role", worker.role().name().toLowerCase(Locale.ROOT));
            if (worker.url().getScheme().equals("https")) {
                labels.put("__scheme__", "https");
            }
        }
        return groups;
    }

    static double rounded(double seconds) {
        return Math.round(1000 * seconds) / 1000.0;
    }

    static ObjectNode workers(List<WorkerStatus> workers) {
        ObjectNode json = JsonNodeFactory.instance.objectNode();
        ArrayNode list = json.putArray("workers");
        workers.forEach(worker -> list.add(
                worker(worker).put("problem", worker.problemAmong(workers).orElse(null))));
        return json;
    }

    static ObjectNode worker(WorkerStatus worker) {
        ObjectNode json = JsonNodeFactory.instance.objectNode();
        LoadReport report = worker.report();
        LoadReport.Load load =
                report == null || worker.state() == LoadReport.State.DOWN ? LoadReport.Load.IDLE : report.load();
        json.put("role", worker.role().name().toLowerCase(Locale.ROOT))
                .put("url", worker.url().toString())
                .put("pid", report == null ? null : report.identity().pid())
                .put("version", report == null ? null : report.identity().version())
                .put("state", worker.state().name().toLowerCase(Locale.ROOT))
                .put(
                        "kernels",
                        worker.capacity().map(LoadReport.Capacity::kernels).orElse(null))
                .put("breaker", worker.breakerOpen() ? "open" : "closed")
                .put(
                        "tp_size",
                        worker.capacity().map(LoadReport.Capacity::tpSize).orElse(1))
                .put("running_requests", load.runningRequests())
                .put("waiting_requests", load.waitingRequests())
                .put(
                        "kv_page_tokens",
                        worker.capacity().map(LoadReport.Capacity::pageTokens).orElse(0))
                .put(
                        "kv_pages_total",
                        worker.capacity().map(LoadReport.Capacity::pagesTotal).orElse(0))
                .put("kv_pages_in_use", load.pagesInUse());
        Startup startup = report == null || worker.state() != LoadReport.State.STARTING ? null : report.startup();
        if (startup == null) {
            json.putNull("startup");
        } else {
            json.putObject("startup").put("phase", startup.phase().label()).put("percent", startup.percent());
        }
        ObjectNode cache = json.putObject("cache");
        if (report != null && worker.state() != LoadReport.State.DOWN) {
            report.tiers()
                    .forEach(use -> cache.putObject(use.tier().label())
                            .put("used_bytes", use.usedBytes())
                            .put("capacity_bytes", use.capacityBytes())
                            .put("loaded_tokens", use.loadedTokens())
                            .put("dropped_blocks", use.droppedBlocks()));
        }
        if (worker.role() == LoadReport.Role.DECODE) {
            LoadReport.Transfers transfers =
                    Optional.ofNullable(report).map(LoadReport::transfers).orElse(LoadReport.Transfers.NONE);
            json.put("kv_transport", transfers.transport())
                    .put("kv_bytes_read", transfers.bytesRead())
                    .put("locally_prefilled_tokens", transfers.locallyPrefilledTokens());
        }
        return json;
    }
}
