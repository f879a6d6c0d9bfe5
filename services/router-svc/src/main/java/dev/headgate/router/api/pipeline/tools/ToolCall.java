package dev.headgate.router.api.pipeline.tools;

/** @param arguments a JSON object */
public record ToolCall(String name, String arguments) {}
