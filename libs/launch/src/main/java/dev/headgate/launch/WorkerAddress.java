package dev.headgate.launch;

import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One worker as an operator lists it: {@code [MODEL=]URL [PORT|none]}.
 *
 * @param model the name by which clients ask for what it serves
 * @param bootstrapPort of an SGLang prefill worker; null to ask the worker
 */
public record WorkerAddress(
        URI url, @Nullable String model, @Nullable Integer bootstrapPort) {
    public WorkerAddress at(URI address) {
        return new WorkerAddress(address, model, bootstrapPort);
    }

    /** Items are parted by commas or spaces, and a bootstrap port belongs to the address before it. */
    static List<WorkerAddress> parseAll(String text, Function<String, URI> urls, boolean takesBootstrapPort) {
        List<WorkerAddress> addresses = new ArrayList<>();
        boolean portMayFollow = false;
        for (String item : text.split("[,\\s]+", -1)) {
            if (portMayFollow && item.matches("\\d+|(?i:none)")) {
                WorkerAddress last = addresses.removeLast();
                Integer port = item.equalsIgnoreCase("none")
                        ? null
                        : ValueType.port().parser().apply(item);
                addresses.add(new WorkerAddress(last.url, last.model, port));
                portMayFollow = false;
            } else if (!item.isEmpty()) {
                int split = item.contains("?") ? -1 : item.lastIndexOf('=');
                URI url = urls.apply(item.substring(split + 1));
                if (addresses.stream().anyMatch(known -> known.url.equals(url))) {
                    throw new IllegalArgumentException(url + " is listed twice");
                }
                addresses.add(new WorkerAddress(url, split > 0 ? item.substring(0, split) : null, null));
                portMayFollow = takesBootstrapPort;
            }
        }
        return List.copyOf(addresses);
    }
}
