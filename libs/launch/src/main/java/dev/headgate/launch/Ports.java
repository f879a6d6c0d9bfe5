package dev.headgate.launch;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.UnknownHostException;

/** Finds out that a port is unusable before a model has been downloaded and loaded for it. */
public final class Ports {
    private Ports() {}

    /** @throws StartupException if nothing could listen there now */
    public static void requireFree(String host, int port) {
        try (ServerSocket socket = new ServerSocket()) {
            // As the HTTP server does; otherwise the connections of a process that just died would hold the port.
            socket.setReuseAddress(true);
            socket.bind(new InetSocketAddress(InetAddress.getAllByName(host)[0], port));
        } catch (UnknownHostException e) {
            throw new StartupException("--host " + host + " is not a known host name or address", e);
        } catch (IOException e) {
            String reason = String.valueOf(e.getMessage());
            throw new StartupException(
                    reason.contains("in use")
                            ? "port " + port + " on " + host
                                    + " is already taken; stop what uses it, or choose another with --port"
                            : "cannot listen on port " + port + " of " + host + ": " + reason
                                    + "; check --host and --port",
                    e);
        }
    }

    public static boolean isLoopback(String host) {
        var address = new InetSocketAddress(host, 0);
        return !address.isUnresolved() && address.getAddress().isLoopbackAddress();
    }
}
