package dev.headgate.cli.serve;

import dev.headgate.launch.Role;
import dev.headgate.launch.Tls;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.List;
import java.util.Map;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;
import org.jspecify.annotations.Nullable;

/**
 * How to start one service and where it then answers. A restart uses the same description, and so the same port.
 *
 * @param name such as {@code decode-0}
 * @param environment the whole environment of the process
 */
record Service(
        String name, Role role, URI url, @Nullable Tls tls, List<String> command, Map<String, String> environment) {
    private static final int PROBE_TIMEOUT_MILLIS = 1000;

    Service with(Map<String, String> newEnvironment) {
        return new Service(name, role, url, tls, command, newEnvironment);
    }

    boolean isHealthy() {
        try {
            var probe = (HttpURLConnection) url.resolve("/health").toURL().openConnection(Proxy.NO_PROXY);
            if (tls != null && probe instanceof HttpsURLConnection secure) {
                // It is our own child, known by its certificate and reached by whatever address it listens on.
                secure.setSSLSocketFactory(trusting(tls));
                secure.setHostnameVerifier((_, _) -> true);
            }
            probe.setConnectTimeout(PROBE_TIMEOUT_MILLIS);
            probe.setReadTimeout(PROBE_TIMEOUT_MILLIS);
            try {
                return probe.getResponseCode() == HttpURLConnection.HTTP_OK;
            } finally {
                probe.disconnect();
            }
        } catch (IOException | GeneralSecurityException _) {
            return false;
        }
    }

    private static SSLSocketFactory trusting(Tls tls) throws GeneralSecurityException, IOException {
        KeyStore anchors = KeyStore.getInstance(KeyStore.getDefaultType());
        anchors.load(null, null);
        anchors.setCertificateEntry("own", tls.certificate());
        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(anchors);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        return context.getSocketFactory();
    }

    /** Leaves out the environment, which holds keys. */
    @Override
    public String toString() {
        return name;
    }
}
