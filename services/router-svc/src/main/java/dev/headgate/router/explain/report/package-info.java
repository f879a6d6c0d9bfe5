/** Turns what was recorded into a cause, its evidence and advice. It has no state, so any thread may use it. */
@NullMarked
package dev.headgate.router.explain.report;

import org.jspecify.annotations.NullMarked;
