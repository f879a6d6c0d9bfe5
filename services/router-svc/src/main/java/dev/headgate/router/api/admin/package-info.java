/** The routes with which an operator inspects or changes the cluster. They start on an event loop. */
@NullMarked
package dev.headgate.router.api.admin;

import org.jspecify.annotations.NullMarked;
