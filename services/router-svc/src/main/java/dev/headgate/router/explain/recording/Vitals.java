package dev.headgate.router.explain.recording;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.workers.WorkerStatus;
import java.util.List;
import java.util.function.Supplier;

/**
 * What the recorder watches beside the pools. Any thread may ask each.
 *
 * @param unplaced the engines that serve no model yet
 * @param intake whose count of requests runs from the router's start
 */
public record Vitals(
        Supplier<LoadReport.State> readiness,
        Supplier<List<WorkerStatus>> unplaced,
        Supplier<Condition.Intake> intake,
        Speedometer speedometer) {}
