/** What the flight recorder notes of the cluster and of each request, and its files. Nothing here ever sees a prompt. */
@NullMarked
package dev.headgate.router.explain.recording;

import org.jspecify.annotations.NullMarked;
