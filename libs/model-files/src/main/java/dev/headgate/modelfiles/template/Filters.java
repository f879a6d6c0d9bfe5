package dev.headgate.modelfiles.template;

import static dev.headgate.modelfiles.template.PythonText.str;

import java.util.List;
import java.util.OptionalDouble;
import java.util.regex.Pattern;

/** Jinja's filters on single values, and the table of all filters. */
final class Filters {
    static final Builtin.Table TABLE = new Builtin.Table("filter");

    private static final Pattern DECIMAL = Pattern.compile("[-+]?(\\d++\\.?\\d*+|\\.\\d++)([eE][-+]?\\d++)?");

    static {
        TABLE.add("string", (value, _) -> str(value));
        // Unlike in Jinja, what is then added to the string with + is not HTML-escaped.
        TABLE.alias("safe", "string");
        TABLE.add("trim", (value, args) -> Strings.strip(str(value), Strings.strippable(args)), "chars");
        TABLE.add("upper", (value, _) -> Strings.upper(str(value)));
        TABLE.add("lower", (value, _) -> Strings.lower(str(value)));
        TABLE.add("capitalize", (value, _) -> Strings.capitalize(str(value)));
        TABLE.add("title", (value, _) -> Strings.title(str(value), c -> Strings.isSpace(c) || "-({[<".indexOf(c) >= 0));
        TABLE.add("replace", Filters::replace, "old", "new", "count");
        TABLE.add("indent", Filters::indent, "width", "first", "blank");
        TABLE.add("tojson", JsonText::of, "ensure_ascii", "indent", "separators", "sort_keys");
        // Some templates use it on arguments that are still text, which they never are here.
        TABLE.add("from_json", (_, _) -> {
            throw new JinjaException("unknown filter 'from_json'");
        });
        TABLE.add("default", Filters::orDefault, "default_value", "boolean");
        TABLE.alias("d", "default");
        TABLE.add("int", Filters::toInteger, "default");
        TABLE.add("float", Filters::toFloat, "default");
        TABLE.add("abs", Filters::absolute);
        SequenceFilters.addTo(TABLE);
    }

    private Filters() {}

    /** Finds a filter while parsing. A filter or test that its arguments name, as in {@code map('trim')}, must exist too. */
    static Builtin resolve(String name, Expression.ArgumentList arguments) {
        Builtin filter = TABLE.require(name).accepting(arguments);
        switch (name) {
            case "map" -> requireNamed(TABLE, arguments.positional(), 0);
            case "select", "reject" -> requireNamed(Predicates.TABLE, arguments.positional(), 0);
            case "selectattr", "rejectattr" -> requireNamed(Predicates.TABLE, arguments.positional(), 1);
            default -> {}
        }
        return filter;
    }

    private static void requireNamed(Builtin.Table table, List<Expression> arguments, int position) {
        if (position < arguments.size() && arguments.get(position) instanceof Expression.Literal(String name)) {
            table.require(name);
        }
    }

    private static Object replace(Object value, Arguments args) {
        return Strings.replace(
                str(value), str(args.required("old")), str(args.required("new")), args.integer("count", -1));
    }

    private static Object indent(Object value, Arguments args) {
        String indentation = JsonText.indentation(args.get("width", 4L));
        List<String> lines = Strings.lines(Values.text(value) + "\n");
        var out = new StringBuilder();
        for (int i = 0; i < lines.size(); i++) {
            boolean indented = i == 0
                    ? args.flag("first")
                    : args.flag("blank") || !lines.get(i).isEmpty();
            out.append(i == 0 ? "" : "\n").append(indented ? indentation : "").append(lines.get(i));
            Budget.requireTextFits(out.length());
        }
        return out.toString();
    }

    private static Object orDefault(Object value, Arguments args) {
        boolean missing = value instanceof Value.Undefined || (args.flag("boolean") && !Values.isTrue(value));
        return missing ? args.get("default_value", "") : value;
    }

    private static Object toInteger(Object value, Arguments args) {
        if (Values.isInteger(value)) {
            return Values.integer(value);
        }
        if (value instanceof String text && text.strip().matches("[-+]?\\d{1,18}")) {
            return Long.parseLong(text.strip()); // A double would round it.
        }
        OptionalDouble number = asNumber(value);
        if (number.isPresent() && Math.abs(number.getAsDouble()) >= 0x1p63) {
            throw new JinjaException("an integer does not fit in 64 bits");
        }
        return number.isPresent() ? (Object) (long) number.getAsDouble() : args.get("default", 0L);
    }

    private static Object toFloat(Object value, Arguments args) {
        OptionalDouble number = asNumber(value);
        return number.isPresent() ? (Object) number.getAsDouble() : args.get("default", 0.0);
    }

    private static OptionalDouble asNumber(Object value) {
        if (value instanceof Value.Undefined undefined) {
            throw undefined.error();
        }
        if (value instanceof String text && DECIMAL.matcher(text.strip()).matches()) {
            return OptionalDouble.of(Double.parseDouble(text.strip()));
        }
        return Values.isNumber(value) ? OptionalDouble.of(Values.number(value)) : OptionalDouble.empty();
    }

    private static Object absolute(Object value, Arguments args) {
        return Operator.MULTIPLY.apply(value, Values.number(value) < 0 ? -1L : 1L, args.budget());
    }
}
