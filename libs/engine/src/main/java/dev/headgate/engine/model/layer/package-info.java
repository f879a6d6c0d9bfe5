/** The layers that families share, and the model that runs a stack of them. */
@NullMarked
package dev.headgate.engine.model.layer;

import org.jspecify.annotations.NullMarked;
