/**
 * Who may join the queue, and in what order they leave it. {@code Admission} plays the queue forward, holds the predicted
 * wait against the deadline, and returns a {@code Decision}; it changes no request. Plain Java, on the dispatcher's loop.
 */
@NullMarked
package dev.headgate.router.admission;

import org.jspecify.annotations.NullMarked;
