/** {@code headgate doctor}: checks a host before any model is downloaded to it. */
@NullMarked
package dev.headgate.worker.doctor;

import org.jspecify.annotations.NullMarked;
