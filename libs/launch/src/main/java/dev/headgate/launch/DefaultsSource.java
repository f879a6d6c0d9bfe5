package dev.headgate.launch;

/** Whose sampling settings a request gets for those that it leaves out. */
public enum DefaultsSource {
    MODEL,
    OPENAI
}
