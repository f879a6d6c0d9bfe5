/** The flight recorder, and the diagnosis that is read from it. Plain Java; nothing here ever sees a prompt. */
@NullMarked
package dev.headgate.router.explain;

import org.jspecify.annotations.NullMarked;
