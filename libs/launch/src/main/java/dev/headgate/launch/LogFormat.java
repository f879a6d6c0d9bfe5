package dev.headgate.launch;

/** How log lines are written. */
public enum LogFormat {
    TEXT,
    /** One object on each line. */
    JSON
}
