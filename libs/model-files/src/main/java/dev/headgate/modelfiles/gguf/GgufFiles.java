package dev.headgate.modelfiles.gguf;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** What the names of GGUF files say. A name may have folders in it, and a model goes by that of its first file. */
public final class GgufFiles {
    private static final String SUFFIX = ".gguf";
    private static final Pattern SPLIT = Pattern.compile("(.*)-\\d{5}-of-((?!00000)\\d{5})(\\.(?i:gguf))");
    private static final Pattern QUANTISATION =
            Pattern.compile("(?i)(?<![a-z0-9])([IT]?Q\\d(_[a-z0-9]{1,3}){1,3}|B?F16|FP16|F32|MXFP4(_MOE)?)(?=[-./])");

    /** Vision towers, draft models, and what macOS leaves on foreign disks. */
    private static final Pattern SIDE_FILE = Pattern.compile("(?i).*mmproj.*|(mtp-|dflash-|eagle3-|dspark-|\\.).*");

    private static final List<String> DEFAULT_TAGS = List.of("Q4_K_M", "Q8_0");

    private GgufFiles() {}

    public static boolean hasSuffix(String name) {
        return name.toLowerCase(Locale.ROOT).endsWith(SUFFIX);
    }

    /** By its name or else by its first bytes, since some tools name files by their hash. */
    public static boolean isGguf(Path file) throws IOException {
        if (hasSuffix(file.toString())) {
            return true;
        }
        try (var in = Files.newInputStream(file)) {
            return new String(in.readNBytes(Header.MAGIC.length()), ISO_8859_1).equals(Header.MAGIC);
        }
    }

    /** The models of which these files are part, sorted. */
    public static List<String> models(Collection<String> names) {
        return names.stream()
                .filter(name -> hasSuffix(name) && !isSideFile(name))
                .map(name -> part(name, 1))
                .distinct()
                .sorted()
                .toList();
    }

    /** Every file of the model that this one is part of, in order. */
    public static List<String> parts(String name) {
        Matcher split = SPLIT.matcher(name);
        return IntStream.rangeClosed(1, split.matches() ? Integer.parseInt(split.group(2)) : 1)
                .mapToObj(number -> part(name, number))
                .toList();
    }

    /** Without folders, the number of the split and the suffix. */
    public static String stem(String name) {
        String file = fileName(name);
        Matcher split = SPLIT.matcher(file);
        if (split.matches()) {
            return split.group(1);
        }
        return hasSuffix(file) ? file.substring(0, file.length() - SUFFIX.length()) : file;
    }

    /** The first model whose name has the tag as a whole word, in any case. */
    public static Optional<String> tagged(List<String> models, String tag) {
        Pattern word = Pattern.compile("(?i)(^|[-._/])" + Pattern.quote(tag) + "([-./]|$)");
        return models.stream().filter(word.asPredicate()).findFirst();
    }

    public static Optional<String> byDefault(List<String> models) {
        return Stream.concat(DEFAULT_TAGS.stream().flatMap(tag -> tagged(models, tag).stream()), models.stream())
                .findFirst();
    }

    /** For each model, a tag that picks it. */
    public static List<String> tags(List<String> models) {
        return models.stream()
                .map(model -> QUANTISATION
                        .matcher(model)
                        .results()
                        .map(found -> found.group(1))
                        .filter(tag -> tagged(models, tag).equals(Optional.of(model)))
                        .findFirst()
                        .orElse(stem(model)))
                .distinct()
                .toList();
    }

    /** An importance matrix is no model, but a model that was quantised with one may say so in its name. */
    private static boolean isSideFile(String name) {
        String file = fileName(name);
        return SIDE_FILE.matcher(file).matches()
                || (file.toLowerCase(Locale.ROOT).contains("imatrix")
                        && !QUANTISATION.matcher(file).find());
    }

    private static String part(String name, int number) {
        Matcher split = SPLIT.matcher(name);
        return split.matches()
                ? String.format(Locale.ROOT, "%s-%05d-of-%s%s", split.group(1), number, split.group(2), split.group(3))
                : name;
    }

    private static String fileName(String name) {
        return name.substring(name.lastIndexOf('/') + 1);
    }
}
