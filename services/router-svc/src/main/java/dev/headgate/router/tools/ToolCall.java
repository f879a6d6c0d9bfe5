package dev.headgate.router.tools;

/** @param arguments a JSON object */
public record ToolCall(String name, String arguments) {}
