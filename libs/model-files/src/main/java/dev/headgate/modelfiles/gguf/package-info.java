/**
 * Reads GGUF files, and says what they hold in Hugging Face's terms. Internal to this module: come in through
 * {@code ModelFolder}. Calls block, no file stays open, and what has been read may be shared between threads.
 */
@NullMarked
package dev.headgate.modelfiles.gguf;

import org.jspecify.annotations.NullMarked;
