package dev.headgate.router.api.admin;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.cluster.Directory;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.workers.WorkerKind;
import dev.headgate.router.workers.WorkerStatus;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.microprofile.openapi.annotations.media.Schema;
import org.jspecify.annotations.Nullable;

@Schema(description = """
        A worker as of its last report. Its role is prefill, decode or regular, its state starting, ready, draining or down, \
        and its breaker closed or open. The cache is given by tier. Only decode workers have kv_transport, \
        kv_bytes_read and locally_prefilled_tokens, and only lists give the fields from model on. Another engine is listed \
        once for each of its models.""")
public record WorkerView(
        String role,
        String url,
        @Nullable Long pid,
        @Nullable String version,
        String state,
        @Nullable String kernels,
        String breaker,
        int tpSize,
        int runningRequests,
        int waitingRequests,
        int kvPageTokens,
        int kvPagesTotal,
        int kvPagesInUse,
        @Nullable Startup startup,
        Map<String, CacheTier> cache,
        @JsonUnwrapped @Nullable Transfers decodeOnly,
        @JsonUnwrapped @Nullable Listed listsOnly) {
    public record Startup(String phase, int percent) {}

    public record CacheTier(long usedBytes, long capacityBytes, long loadedTokens, long droppedBlocks) {}

    public record Transfers(Optional<String> kvTransport, long kvBytesRead, long locallyPrefilledTokens) {}

    public record Listed(
            Optional<String> model,
            Optional<String> engine,
            Optional<Integer> maxRunningRequests,
            Optional<String> problem) {}

    static List<WorkerView> list(Pools pools, Directory directory) {
        return Stream.concat(
                        pools.all().stream()
                                .flatMap(pool -> list(pool.model(), pool.fleet().snapshot())),
                        list(null, directory.unplaced()))
                .toList();
    }

    static Stream<WorkerView> list(@Nullable String model, List<WorkerStatus> fleet) {
        return fleet.stream()
                .map(one -> of(
                        one,
                        new Listed(
                                Optional.ofNullable(model),
                                Optional.ofNullable(one.report())
                                        .filter(_ -> one.kind().isEngine())
                                        .map(report -> report.identity().version()),
                                one.capacity().map(LoadReport.Capacity::maxRunningRequests),
                                one.problemAmong(fleet))));
    }

    static WorkerView of(WorkerStatus worker, @Nullable Listed listed) {
        Optional<LoadReport> last = Optional.ofNullable(worker.report());
        Optional<LoadReport> live = last.filter(_ -> worker.state() != LoadReport.State.DOWN);
        Optional<LoadReport> starting = last.filter(_ -> worker.state() == LoadReport.State.STARTING);
        LoadReport.Load load = live.map(LoadReport::load).orElse(LoadReport.Load.IDLE);
        LoadReport.Transfers kv = last.map(LoadReport::transfers).orElse(LoadReport.Transfers.NONE);
        var transfers = new Transfers(Optional.ofNullable(kv.transport()), kv.bytesRead(), kv.locallyPrefilledTokens());
        var cache = new LinkedHashMap<String, CacheTier>();
        for (var use : live.map(LoadReport::tiers).orElse(List.of())) {
            var tier = new CacheTier(use.usedBytes(), use.capacityBytes(), use.loadedTokens(), use.droppedBlocks());
            cache.put(use.tier().label(), tier);
        }
        // Of another engine's report, the process and the pages are only the router's own bookkeeping.
        Optional<LoadReport> own = last.filter(_ -> !worker.kind().isEngine());
        Optional<LoadReport.Capacity> pool = own.map(LoadReport::capacity);

        return new WorkerView(
                worker.kind().label(),
                worker.url().toString(),
                own.map(report -> report.identity().pid()).orElse(null),
                own.map(report -> report.identity().version()).orElse(null),
                label(worker.state()),
                worker.capacity().map(LoadReport.Capacity::kernels).orElse(null),
                worker.breakerOpen() ? "open" : "closed",
                worker.capacity().map(LoadReport.Capacity::tpSize).orElse(1),
                load.runningRequests(),
                load.waitingRequests(),
                pool.map(LoadReport.Capacity::pageTokens).orElse(0),
                pool.map(LoadReport.Capacity::pagesTotal).orElse(0),
                own.isPresent() ? load.pagesInUse() : 0,
                starting.map(LoadReport::startup)
                        .map(startup -> new Startup(startup.phase().label(), startup.percent()))
                        .orElse(null),
                cache,
                worker.kind() == WorkerKind.DECODE ? transfers : null,
                listed);
    }

    static String label(Enum<?> value) {
        return value.name().toLowerCase(Locale.ROOT);
    }
}
