/** {@code headgate explain}: asks a router why it is or was slow, and prints the answer. */
@NullMarked
package dev.headgate.cli.explain;

import org.jspecify.annotations.NullMarked;
