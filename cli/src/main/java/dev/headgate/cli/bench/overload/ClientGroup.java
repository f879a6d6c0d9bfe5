package dev.headgate.cli.bench.overload;

/** Clients that are reported together. */
enum ClientGroup {
    MAIN("main", "Clients"),
    SECOND_KEY("second_key", "Second key"),
    ABORTING("aborting", "Clients that abort"),
    ;

    final String field;
    final String title;

    ClientGroup(String field, String title) {
        this.field = field;
        this.title = title;
    }
}
