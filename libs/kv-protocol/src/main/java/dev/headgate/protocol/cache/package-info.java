/**
 * How a model's cache is cut into pages and recurrent states, and how those are named and checked. Knows no model by
 * name.
 */
@NullMarked
package dev.headgate.protocol.cache;

import org.jspecify.annotations.NullMarked;
