/** Request bodies and their bounds, JSON in and out, server-sent events and errors. It knows no API and no model. */
@NullMarked
package dev.headgate.router.api.http;

import org.jspecify.annotations.NullMarked;
