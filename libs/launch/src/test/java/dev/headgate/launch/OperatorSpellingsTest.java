package dev.headgate.launch;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Settings as they are typed by someone who has run vLLM or SGLang. */
class OperatorSpellingsTest {
    @TempDir
    Path folder;

    private static Settings serve(String line) {
        return serve(line, Map.of());
    }

    private static Settings serve(String line, Map<String, String> environment) {
        return Settings.parse(Command.SERVE, line.split(" ", -1), environment);
    }

    private Settings withFile(String yaml) throws IOException {
        return serve("--config " + Files.writeString(folder.resolve("a.yaml"), yaml));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --dtype bfloat16              | dtype                | AUTO
            --dtype float                 | dtype                | FLOAT32
            --log-level WARNING           | log-level            | WARN
            --kv-cache-dtype fp8          | kv-cache-dtype       | FP8_E4M3
            --kv-cache-dtype bf16         | kv-cache-dtype       | BFLOAT16
            --load-format safetensors     | load-format          | AUTO
            --policy round-robin          | policy               | ROUND_ROBIN
            --kv-transport cuda_ipc       | kv-transport         | cuda-ipc
            --context-length 32k          | context-length       | Optional[32000]
            --context-length 32K          | context-length       | Optional[32768]
            --context-length 25.6k        | context-length       | Optional[25600]
            --context-length 32_768       | context-length       | Optional[32768]
            --context-length 8192.0       | context-length       | Optional[8192]
            --max-total-tokens 1Mi        | max-total-tokens     | Optional[1048576]
            --max-model-len -1            | context-length       | Optional.empty
            --max_model_len=auto          | context-length       | Optional.empty
            --max-model-len 8Ki           | context-length       | Optional[8192]
            --max-num-seqs 16             | max-running-requests | 16
            --max-num-batched-tokens 2K   | chunked-prefill-size | Optional[2048]
            --admin-api-key a_b           | admin-key            | Optional[a_b]
            --tensor_parallel_size 2      | tp-size              | 2
            -tp 2                         | tp-size              | 2
            org/my_model --port 1         | model-path           | org/my_model
            --model_path=org/my_model     | model-path           | org/my_model
            --revision refs/pr/1          | revision             | Optional[refs/pr/1]
            --port 1 --port 1             | port                 | 1
            """)
    void anotherServersSpellingGivesTheSameValue(String line, String setting, String value) {
        Settings settings = serve(line);

        assertThat((Object) settings.get(Flags.named(setting).orElseThrow())).hasToString(value);
        assertThat(settings.warnings()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --enable-lora                       | merge one into its base model
            --lora-paths a=b                    | merge one into its base model
            --is-embedding                      | no embeddings
            --speculative-algorithm EAGLE       | use ngram, or standalone
            --speculative-config.method ngram   | use --speculative-algorithm
            --no-enable-prefix-caching          | always on
            --hf-overrides {}                   | edit config.json
            --download_dir /d                   | HF_HUB_CACHE
            --gpu-memory-utilization 0.9        | use --mem-fraction-static
            --dtype half                        | use bfloat16
            --quantization awq                  | there is only int8
            --chunked-prefill-size -1           | always computed in chunks
            --context-length 1M                 | m for 1,000,000 or Mi for 1,048,576
            --context-length 0.1K               | expected a whole number
            --context-length 32.000             | expected a whole number
            --admin-key hush-1 --admin-key=hush | --admin-key is given more than once
            --config a --config b               | --config is given more than once
            --api-key hush-1 hush-2             | needs its own --api-key
            --api-key hush --api-key=é          | printable ASCII
            --hf-token hush                     | HF_TOKEN
            """)
    void whatIsNotTakenSaysWhatStandsInAndQuotesNoSecret(String line, String advice) {
        assertThatThrownBy(() -> serve(line))
                .isInstanceOf(StartupException.class)
                .hasMessageContaining(advice)
                .hasMessageNotContaining("hush");
    }

    @Test
    void everyUnknownFlagIsExplainedAtOnce() {
        assertThatThrownBy(() -> serve("m --trust-remote-code --seed -1 --port 1 --block-size 16 --prot 2"))
                .hasMessageContainingAll("--trust-remote-code", "--seed", "--block-size", "did you mean --port")
                .hasMessageNotContainingAny("-1", "16");
    }

    @Test
    void repeatedKeysAndNamesAllHoldFromEverySourceAndReachTheRouter() throws IOException {
        Settings flags = serve("--api-key k,1 --served-model-name a,b c --api-key=k2 --served-model-name d");
        Settings file = withFile("api-key: ['k,1', k2]\nserved_model_name:\n- a,b\n- c\n- d");
        Settings router = Settings.parse(Role.ROUTER, new String[0], flags.environmentFor(Role.ROUTER, Map.of()));

        assertThat(new Settings[] {flags, file, router}).allSatisfy(settings -> {
            assertThat(settings.all(Flags.API_KEY)).containsExactly("k,1", "k2");
            assertThat(settings.get(Flags.SERVED_MODEL_NAME)).contains("a,b");
            assertThat(settings.get(Flags.MODEL_ALIAS)).isEqualTo(Map.of("c", "a,b", "d", "a,b"));
        });
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            api-key: []                                    | expected a value
            api-key:;- k;- #k2                             | api-key has no value
            api-key: two words                             | without spaces
            api-key: [k, k2];tenants: [{name: t, key: k2}] | a key can have only one owner
            """)
    void aListOfKeysNeverLosesOneOrMakesOneUp(String lines, String explanation) {
        assertThatThrownBy(() -> withFile(lines.replace(';', '\n'))).hasMessageContaining(explanation);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --port 1 --port 2                              |                         | --port is given more than once; using the last value, 2
            a --model b                                    |                         | using the last value, b
            --max-total-tokens 9 --mem-fraction-static 0.5 |                         | --mem-fraction-static has no effect
            --hicache-size 1 --hicache-ratio 2             |                         | --hicache-ratio has no effect
            --hicache-write-policy write_back              |                         | --hicache-write-policy has no effect
            --admission off --ttft-deadline 5              |                         | --ttft-deadline has no effect
            m                                              | VLLM_API_KEY            | set HEADGATE_API_KEY
            m                                              | HEADGATE_APIKEY         | did you mean HEADGATE_API_KEY?
            m                                              | HEADGATE_MAX_MODEL_LEN  | has no effect beside HEADGATE_CONTEXT_LENGTH
            """)
    void whatDoesNotTakeEffectIsWarnedOf(String line, String variable, String warning) {
        Map<String, String> environment = Map.of(
                variable == null ? "OTHER" : variable,
                "1",
                "HEADGATE_CONTEXT_LENGTH",
                "2",
                "HEADGATE_NATIVE_DIR",
                "/opt",
                "HEADGATE_ROUTER_SERVICE_PORT",
                "30000");

        assertThat(serve(line, environment).warnings())
                .singleElement()
                .asString()
                .contains(warning);
    }
}
