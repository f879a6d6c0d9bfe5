package dev.headgate.modelfiles.template;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.function.BiPredicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The methods of Python's strings and dicts. None changes its subject: transformers' sandbox forbids that too. */
final class Methods {
    private static final Builtin.Table OF_STRINGS = new Builtin.Table("method");
    private static final Builtin.Table OF_DICTS = new Builtin.Table("method");
    /** Templates have these in branches that chats do not take. Calling one fails, as it does in transformers. */
    private static final Set<String> NEVER_BOUND = Set.of("append", "extend", "insert", "pop", "update", "strftime");

    private static final Pattern FORMAT_FIELD = Pattern.compile("\\{\\{|}}|\\{(\\w*)}|[{}]");

    static {
        onText("strip", (text, args) -> Strings.strip(text, Strings.strippable(args)), "chars");
        onText("lstrip", (text, args) -> Strings.stripStart(text, Strings.strippable(args)), "chars");
        onText("rstrip", (text, args) -> Strings.stripEnd(text, Strings.strippable(args)), "chars");
        onText("upper", (text, _) -> Strings.upper(text));
        onText("lower", (text, _) -> Strings.lower(text));
        onText("capitalize", (text, _) -> Strings.capitalize(text));
        onText("title", (text, _) -> Strings.title(text, c -> !Character.isUpperCase(c) && !Character.isLowerCase(c)));
        onText("startswith", (text, args) -> hasAffix(text, args, String::startsWith), "affix");
        onText("endswith", (text, args) -> hasAffix(text, args, String::endsWith), "affix");
        onText("removeprefix", Methods::removePrefix, "affix");
        onText("removesuffix", Methods::removeSuffix, "affix");
        onText("find", (text, args) -> codePointIndex(text, text.indexOf(args.text("sub"))), "sub");
        onText("rfind", (text, args) -> codePointIndex(text, text.lastIndexOf(args.text("sub"))), "sub");
        onText("split", (text, args) -> split(text, args, false), "sep", "maxsplit");
        onText("rsplit", (text, args) -> split(text, args, true), "sep", "maxsplit");
        onText("splitlines", (text, args) -> Values.items(Strings.lines(text), args.budget()));
        onText("replace", Methods::replace, "old", "new", "count");
        onText("join", Methods::join, "iterable");
        onText("format", Methods::format, Builtin.ANY_ARGUMENTS);
        OF_DICTS.add("items", (dict, args) -> Values.pairs(dict, args.budget()));
        OF_DICTS.add("keys", (dict, args) -> Values.items(dict, args.budget()));
        OF_DICTS.add(
                "values",
                (dict, args) -> Values.items(List.copyOf(Values.dict(dict).values()), args.budget()));
        OF_DICTS.add("get", Methods::get, "key", "default");
    }

    private Methods() {}

    /** For the parser, which does not know the subject's type. */
    static Builtin require(String name) {
        if (NEVER_BOUND.contains(name)) {
            return new Builtin(name, List.of(Builtin.ANY_ARGUMENTS), (subject, _) -> subject);
        }
        return OF_DICTS.find(name).orElseGet(() -> OF_STRINGS.require(name));
    }

    static Optional<Object> bind(Object subject, String name) {
        Optional<Builtin> found = switch (subject) {
            case String _ -> OF_STRINGS.find(name);
            case Map<?, ?> _ -> OF_DICTS.find(name);
            default -> Optional.empty();
        };
        return found.map(method -> (Value.Callable) arguments -> method.invoke(subject, arguments));
    }

    private static void onText(String name, BiFunction<String, Arguments, Object> body, String... parameters) {
        OF_STRINGS.add(name, (subject, args) -> body.apply(Values.text(subject), args), parameters);
    }

    private static boolean hasAffix(String text, Arguments args, BiPredicate<String, String> test) {
        Object affix = args.required("affix");
        List<Object> choices = affix instanceof Value.Tuple tuple ? tuple : List.of(affix);
        return choices.stream().anyMatch(choice -> test.test(text, Values.text(choice)));
    }

    private static String removePrefix(String text, Arguments args) {
        String prefix = args.text("affix");
        return text.startsWith(prefix) ? text.substring(prefix.length()) : text;
    }

    private static String removeSuffix(String text, Arguments args) {
        String suffix = args.text("affix");
        return text.endsWith(suffix) ? text.substring(0, text.length() - suffix.length()) : text;
    }

    private static long codePointIndex(String text, int index) {
        return index < 0 ? -1 : text.codePointCount(0, index);
    }

    /** Splitting from the right is splitting the mirror image. */
    private static List<Object> split(String text, Arguments args, boolean fromRight) {
        long maxSplits = args.integer("maxsplit", -1);
        String subject = fromRight ? Strings.reverse(text) : text;
        List<String> parts = args.has("sep")
                ? Strings.split(subject, fromRight ? Strings.reverse(args.text("sep")) : args.text("sep"), maxSplits)
                : Strings.splitAtSpaces(subject, maxSplits);
        return Values.items(
                fromRight ? parts.reversed().stream().map(Strings::reverse).toList() : parts, args.budget());
    }

    private static String replace(String text, Arguments args) {
        return Strings.replace(text, args.text("old"), args.text("new"), args.integer("count", -1));
    }

    private static String join(String separator, Arguments args) {
        List<Object> items = Values.items(args.required("iterable"), args.budget());
        return Strings.join(separator, items.stream().map(Values::text).toList());
    }

    /** Fields are {}, {0} or {name}, without conversions or format specifications. */
    private static String format(String pattern, Arguments args) {
        var out = new StringBuilder();
        Matcher field = FORMAT_FIELD.matcher(pattern);
        int nextPosition = 0;
        while (field.find()) {
            field.appendReplacement(out, "");
            String name = field.group(1);
            if (name != null) {
                out.append(
                        PythonText.str(formatArgument(name.isEmpty() ? String.valueOf(nextPosition++) : name, args)));
            } else if (field.group().length() == 2) {
                out.append(field.group().charAt(0));
            } else {
                throw new JinjaException("'format' supports only the fields {}, {0} and {name}");
            }
            Budget.requireTextFits(out.length());
        }
        return field.appendTail(out).toString();
    }

    private static Object formatArgument(String name, Arguments args) {
        boolean byPosition = name.matches("\\d{1,9}")
                && Integer.parseInt(name) < args.positional().size();
        return byPosition ? args.positional().get(Integer.parseInt(name)) : args.required(name);
    }

    private static Object get(Object dict, Arguments args) {
        Object value = Values.dict(dict).get(Values.key(args.required("key")));
        return value == null ? args.get("default", Value.NONE) : value;
    }
}
