package dev.headgate.engine.model.layer;

import static java.util.Objects.requireNonNullElse;

import dev.headgate.engine.model.CheckpointTensors.View;
import dev.headgate.modelfiles.TensorInfo;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Gives a checkpoint's tensors the names that the layers use: those of a plain text model, with a tensor for each expert. */
final class DecoderNames {
    /** The parts of a multimodal model that text never reaches, and heads that guess further tokens. */
    private static final Pattern UNUSED = Pattern.compile(
            "(model\\.)?(visual|vision_\\w+|audio_\\w+|embed_vision|embed_audio|multi_modal_projector|mtp)\\..*|.*\\.inv_freq");

    private static final Pattern STACKED =
            Pattern.compile("(.*\\.experts\\.)(gate_up|gate|up|down)_proj(\\.weight|_blocks|_scales)?");

    private DecoderNames() {}

    static boolean isUnused(String tensor) {
        return UNUSED.matcher(tensor).matches();
    }

    static Stream<View> views(TensorInfo tensor) {
        // A wrapper adds to the names, and a model that was saved without its head's class has no "model." before them.
        String name = tensor.name()
                .replaceFirst("^(model\\.)?language_model\\.", "")
                .replaceFirst("^(?=(embed_tokens|layers|norm)\\.|embed_tokens_per_layer|per_layer_)", "model.");
        Matcher stacked = STACKED.matcher(name);
        if (stacked.matches() && !isUnused(name)) {
            String suffix = requireNonNullElse(stacked.group(3), ".weight");
            return View.unstack(
                    tensor,
                    stacked.group(1),
                    suffix.equals(".weight") && stacked.group(2).equals("gate_up")
                            ? List.of("gate_proj.weight", "up_proj.weight")
                            : List.of(stacked.group(2) + "_proj" + suffix));
        }
        List<Long> shape = tensor.shape();
        if (name.endsWith("conv1d.weight") && shape.size() == 3 && shape.get(1) == 1) {
            shape = List.of(shape.getFirst(), shape.getLast());
        } else if (name.endsWith("shared_expert_gate.weight") && shape.size() == 1) {
            shape = List.of(1L, shape.getFirst());
        }
        return Stream.of(new View(name, tensor, shape, 0));
    }
}
