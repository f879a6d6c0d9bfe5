package dev.headgate.router.explain.report;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Collects evidence and advice. Advice can be given only on a fact, so none goes beyond the evidence. */
final class Account {
    private final Set<String> evidence = new LinkedHashSet<>();
    private final Set<String> remedies = new LinkedHashSet<>();
    private final Set<String> dismissals = new LinkedHashSet<>();

    final class Fact {
        private Fact() {}

        Fact so(String remedy) {
            return soIf(true, remedy);
        }

        Fact soIf(boolean applies, String remedy) {
            if (applies) {
                remedies.add(remedy);
            }
            return this;
        }

        /** For what an operator might try, and need not. */
        Fact rulesOutIf(boolean applies, String remedy) {
            if (applies) {
                dismissals.add(remedy);
            }
            return this;
        }
    }

    Fact note(String fact) {
        evidence.add(fact);
        return new Fact();
    }

    List<String> evidence() {
        return List.copyOf(evidence);
    }

    /** What will help, then what will not. */
    List<String> advice() {
        return Stream.concat(remedies.stream(), dismissals.stream()).toList();
    }
}
