/** What a native image must be told about the types that Jackson maps. It runs only inside GraalVM's builder. */
@NullMarked
package dev.headgate.protocol.image;

import org.jspecify.annotations.NullMarked;
