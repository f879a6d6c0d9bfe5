package dev.headgate.modelfiles.template;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What Python cannot be the reference for: refusals, limits and the clock. */
class TemplateTest {
    private static final Path TEMPLATES = Path.of("src/test/resources/templates");
    private static final Clock CLOCK = Clock.fixed(Instant.parse("2025-03-07T15:04:05Z"), ZoneOffset.UTC);

    @ParameterizedTest
    @CsvSource(delimiter = ';', quoteCharacter = '"', textBlock = """
        {% import 'x' as y %}                  ; tag 'import'
        {{ x | urlize }}                       ; unknown filter 'urlize'
        {{ x | map('urlize') }}                ; unknown filter 'urlize'
        {{ x | tojson(pretty=true) }}          ; argument 'pretty'
        {{ x is escaped }}                     ; unknown test 'escaped'
        {{ x | selectattr('a', 'match') }}     ; unknown test 'match'
        {{ x.zfill(10) }}                      ; unknown method 'zfill'
        {{ x.getClass() }}                     ; unknown method 'getClass'
        {{ lipsum() }}                         ; unknown function 'lipsum'
        {% for x in y recursive %}{% endfor %} ; found 'recursive'
        {% break %}                            ; outside a loop
        {{ range(*x) }}                        ; found '*'
        {{ x ? 1 : 2 }}                        ; unexpected character '?'
        {{ 'open }}                            ; never closed
        {% for x in y %}                       ; tag 'endif'
        """)
    void unknownSyntaxIsRefusedAtLoadEvenInADeadBranch(String code, String complaint) {
        assertThatThrownBy(() -> Template.parse("{% if false %}\n\n" + code + "{% endif %}"))
                .isInstanceOf(JinjaException.class)
                .hasMessageContainingAll(complaint, "(template line 3)");
    }

    @ParameterizedTest
    @CsvSource(delimiter = ';', quoteCharacter = '"', textBlock = """
        {% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}  ; steps
        {% for a in range(99) %}{% set n.v = [n.v, n.v] %}{% endfor %}{{ n.v == n.v }}  ; steps
        {% for a in range(99) %}{% set n.v = [n.v, n.v] %}{% endfor %}{{ n.v }}         ; longer than
        {% for a in range(99) %}{% set n.v = [n.v, n.v] %}{% endfor %}{{ n.v|tojson }}  ; longer than
        {% for a in range(999) %}{% set n.v = [n.v] %}{% endfor %}{{ n.v }}             ; nested deeper
        {% for a in range(99) %}{% set n.v = n.v ~ n.v %}{% endfor %}                   ; longer than
        {% for a in range(99999) %}{{ 'x' * 9999 }}{% endfor %}                         ; longer than
        {% macro again() %}{{ again() }}{% endmacro %}{{ again() }}                     ; nest deeper
        {{ 'x' * 9999999999 }}                                                          ; longer than
        {{ ('x' * 99999).replace('x', 'y' * 99999) }}                                   ; longer than
        {{ [1] * 9999999999 }}                                                          ; more than
        {{ 9 ** 99 }}                                                                   ; 64 bits
        """)
    void runawayTemplateIsStopped(String code, String complaint) {
        assertThatThrownBy(() -> render("{% set n = namespace(v='value') %}" + code, Map.of()))
                .isInstanceOf(JinjaException.class)
                .hasMessageContaining(complaint);
    }

    @Test
    void deepSourceOrDataIsRefusedBeforeTheStackOverflows() {
        Object nested = "leaf";
        for (int depth = 0; depth < 10_000; depth++) {
            nested = List.of(nested);
        }
        var variables = Map.of("x", nested);

        assertThatThrownBy(() -> render("", variables)).hasMessageContaining("deeper than");
        assertThatThrownBy(() -> render("{{ " + "(".repeat(10_000) + " }}", Map.of()))
                .hasMessageContaining("deeper than");
        assertThatThrownBy(() -> render("{{ 1" + " + 1".repeat(10_000) + " }}", Map.of()))
                .hasMessageContaining("deeper than");
    }

    @ParameterizedTest
    @CsvSource({"1, 8000000", "100000, 40"})
    void veryLongConversationStaysWithinTheLimits(int messages, int charsEach) throws IOException {
        var conversation = Collections.nCopies(messages, Map.of("role", "user", "content", "x".repeat(charsEach)));

        String prompt = render(Files.readString(TEMPLATES.resolve("qwen3.jinja")), Map.of("messages", conversation));

        assertThat(prompt.length()).isEqualTo(messages * (charsEach + "<|im_start|>user\n<|im_end|>\n".length()));
    }

    @Test
    void failureNamesWhatWasMissingAndWhere() {
        assertThatThrownBy(() -> render("{% if true %}\n{{ 'a' + m.content }}{% endif %}", Map.of("m", Map.of())))
                .hasMessage("'content' of a dict is undefined (template line 2)");
    }

    @Test
    void strftimeFormatsTheGivenClock() {
        assertThat(render("{{ strftime_now('%d %b %Y, %A %B %-d %I:%M %p, %F %T, 1%%') }}", Map.of()))
                .isEqualTo("07 Mar 2025, Friday March 7 03:04 PM, 2025-03-07 15:04:05, 1%");
    }

    @Test
    void mutatedSourceFailsOnlyWithAJinjaExceptionThatHasALine() throws IOException {
        List<String> snippets = Files.readAllLines(TEMPLATES.resolve("snippets.txt")).stream()
                .filter(line -> line.contains("{") && !line.contains("raise_exception"))
                .toList();
        var random = new Random(5);
        int rendered = 0;
        for (int round = 0; round < 20_000; round++) {
            var source = new StringBuilder(snippets.get(random.nextInt(snippets.size())));
            int at = random.nextInt(source.length() - 8);
            int from = random.nextInt(source.length() - 8);
            source.replace(at, at + random.nextInt(8), source.substring(from, from + random.nextInt(8)));
            try {
                render(source.toString(), Map.of("messages", List.of(Map.of("role", "user"))));
                rendered++;
            } catch (JinjaException e) {
                assertThat(e).as("%s", source).hasMessageContaining("(template line ");
            }
        }
        assertThat(rendered).isGreaterThan(1000);
    }

    private static String render(String source, Map<String, ?> variables) {
        return Template.parse(source).render(variables, CLOCK);
    }
}
