package dev.headgate.launch;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PublicKey;
import java.security.Signature;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The files of a port that speaks TLS. They are checked at the start, since a failed handshake explains little. */
public record Tls(Path certificateFile, Path keyFile, X509Certificate certificate) {
    private static final int MAX_FILE_BYTES = 4 << 20;
    private static final Pattern KEY =
            Pattern.compile("-----BEGIN (RSA |EC )?PRIVATE KEY-----([A-Za-z0-9+/=\\s]+)-----END ");

    /** @throws StartupException unless both files, or neither, are given and usable */
    public static Optional<Tls> of(Settings settings) {
        Optional<Path> chain = settings.get(Flags.SSL_CERTFILE);
        Optional<Path> key = settings.get(Flags.SSL_KEYFILE);
        if (chain.isPresent() != key.isPresent()) {
            throw new StartupException("TLS needs both " + Flags.SSL_CERTFILE + " and " + Flags.SSL_KEYFILE);
        }
        return chain.map(file -> {
            var tls = new Tls(file, key.orElseThrow(), firstCertificate(Flags.SSL_CERTFILE, file));
            tls.checkKey();
            return tls;
        });
    }

    /** @throws StartupException unless the file holds a PEM certificate */
    static X509Certificate firstCertificate(Setting<?> flag, Path file) {
        String text = read(flag, file);
        int start = text.indexOf("-----BEGIN CERTIFICATE-----");
        try {
            byte[] pem = text.substring(start < 0 ? text.length() : start).getBytes(StandardCharsets.ISO_8859_1);
            return (X509Certificate)
                    CertificateFactory.getInstance("X.509").generateCertificate(new ByteArrayInputStream(pem));
        } catch (CertificateException e) {
            throw new StartupException(flag + " " + file + " holds no PEM certificate", e);
        }
    }

    private void checkKey() {
        Matcher key = KEY.matcher(read(Flags.SSL_KEYFILE, keyFile));
        if (!key.find()) {
            throw new StartupException(Flags.SSL_KEYFILE + " " + keyFile + " holds no unencrypted PEM private key");
        }
        PublicKey publicKey = certificate.getPublicKey();
        if (!List.of("RSA", "EC").contains(publicKey.getAlgorithm())) {
            throw new StartupException(Flags.SSL_CERTFILE + " " + certificateFile + " has an "
                    + publicKey.getAlgorithm() + " key; use RSA or ECDSA");
        }
        // The JDK reads only PKCS #8. The server reads the two older forms as well.
        if (key.group(1) == null && !matches(publicKey, key.group(2))) {
            throw new StartupException(Flags.SSL_KEYFILE + " " + keyFile + " is not the key of " + certificateFile);
        }
    }

    private static boolean matches(PublicKey publicKey, String encoded) {
        try {
            var spec = new PKCS8EncodedKeySpec(Base64.getMimeDecoder().decode(encoded));
            Signature signature =
                    Signature.getInstance(publicKey.getAlgorithm().equals("RSA") ? "SHA256withRSA" : "SHA256withECDSA");
            signature.initSign(KeyFactory.getInstance(publicKey.getAlgorithm()).generatePrivate(spec));
            byte[] signed = signature.sign();
            signature.initVerify(publicKey);
            return signature.verify(signed);
        } catch (GeneralSecurityException | IllegalArgumentException _) {
            return false;
        }
    }

    private static String read(Setting<?> flag, Path file) {
        if (!Files.isRegularFile(file) || !Files.isReadable(file)) {
            throw new StartupException(flag + " " + file + " is not a file that can be read");
        }
        try (InputStream in = Files.newInputStream(file)) {
            return new String(in.readNBytes(MAX_FILE_BYTES), StandardCharsets.ISO_8859_1);
        } catch (IOException e) {
            throw new StartupException(flag + " " + file + " cannot be read: " + e.getMessage(), e);
        }
    }
}
