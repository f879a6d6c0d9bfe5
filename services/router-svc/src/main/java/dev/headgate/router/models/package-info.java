/** The models that the router serves: how each turns text into token ids, and what generates for it. Thread-safe. */
@NullMarked
package dev.headgate.router.models;

import org.jspecify.annotations.NullMarked;
