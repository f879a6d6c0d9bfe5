/** One file for each family of models. It reads a config, and assembles shared layers. */
@NullMarked
package dev.headgate.engine.model.family;

import org.jspecify.annotations.NullMarked;
