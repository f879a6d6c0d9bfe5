/** The models that this router serves. */
@NullMarked
package dev.headgate.router.models;

import org.jspecify.annotations.NullMarked;
