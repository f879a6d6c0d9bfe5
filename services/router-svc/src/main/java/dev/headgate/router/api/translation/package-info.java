/** What the APIs that come down to a chat completion share: its request, and replies that are lists of blocks. */
@NullMarked
package dev.headgate.router.api.translation;

import org.jspecify.annotations.NullMarked;
