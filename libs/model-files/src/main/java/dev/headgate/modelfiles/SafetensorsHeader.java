package dev.headgate.modelfiles;

import static dev.headgate.modelfiles.JsonFiles.damaged;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/** Reads one safetensors file's table of tensors, and checks that it accounts for every byte of the file. */
final class SafetensorsHeader {
    /** The format's own limit. */
    private static final long MAX_HEADER_BYTES = 100_000_000;

    private SafetensorsHeader() {}

    /** Returns the tensors in file order. */
    static List<TensorInfo> read(Path file) {
        try (var in = Files.newInputStream(file)) {
            JsonFiles.rejectLfsPointer(file);
            long fileBytes = Files.size(file);
            requireBytes(file, fileBytes, Long.BYTES);
            long headerBytes = ByteBuffer.wrap(in.readNBytes(Long.BYTES))
                    .order(ByteOrder.LITTLE_ENDIAN)
                    .getLong();
            if (headerBytes <= 0 || headerBytes > MAX_HEADER_BYTES) {
                throw damaged(file, "it does not begin with a safetensors header");
            }
            long dataOffset = Long.BYTES + headerBytes;
            requireBytes(file, fileBytes, dataOffset);
            JsonNode header = JsonFiles.MAPPER
                    .reader()
                    .with(JsonParser.Feature.STRICT_DUPLICATE_DETECTION)
                    .readTree(in.readNBytes((int) headerBytes));
            List<TensorInfo> tensors = parseTensors(file, header, dataOffset);
            requireExactCover(file, tensors, dataOffset, fileBytes);
            return tensors;
        } catch (IOException e) {
            throw JsonFiles.unreadable(file, e);
        } catch (ArithmeticException _) {
            throw damaged(file, "its header gives an impossibly large tensor");
        }
    }

    private static List<TensorInfo> parseTensors(Path file, JsonNode header, long dataOffset) {
        if (!header.isObject()) {
            throw damaged(file, "its header is not a JSON object");
        }
        return header.propertyStream()
                .filter(entry -> !entry.getKey().equals("__metadata__"))
                .map(entry -> parseTensor(file, entry.getKey(), entry.getValue(), dataOffset))
                .sorted(Comparator.comparingLong(TensorInfo::fileOffset).thenComparingLong(TensorInfo::byteSize))
                .toList();
    }

    private static TensorInfo parseTensor(Path file, String name, JsonNode entry, long dataOffset) {
        TensorType type = parseType(file, name, entry.path("dtype").asText());
        List<Long> shape = parseSizes(file, name, entry, "shape");
        List<Long> offsets = parseSizes(file, name, entry, "data_offsets");
        if (offsets.size() != 2) {
            throw damaged(file, "tensor " + name + " has no valid data_offsets");
        }
        var tensor = new TensorInfo(name, type, shape, file, Math.addExact(dataOffset, offsets.get(0)));
        long spanBytes = offsets.get(1) - offsets.get(0);
        if (spanBytes != tensor.byteSize()) {
            throw damaged(
                    file,
                    "tensor %s is %s %s, which takes %s bytes, but its offsets span %s"
                            .formatted(name, type, shape, tensor.byteSize(), spanBytes));
        }
        return tensor;
    }

    private static TensorType parseType(Path file, String name, String dtype) {
        for (TensorType type : TensorType.values()) {
            if (type.blockValues() == 1 && type.name().equals(dtype)) {
                return type;
            }
        }
        throw new ModelFileException("%s: tensor %s has the unknown type \"%s\"; use a BF16, F16 or F32 checkpoint"
                .formatted(file, name, dtype));
    }

    private static List<Long> parseSizes(Path file, String name, JsonNode entry, String key) {
        JsonNode list = entry.path(key);
        var sizes = new ArrayList<Long>();
        for (JsonNode size : list) {
            if (size.isIntegralNumber() && size.canConvertToLong() && size.longValue() >= 0) {
                sizes.add(size.longValue());
            }
        }
        if (!list.isArray() || sizes.size() != list.size()) {
            throw damaged(file, "tensor " + name + " has no valid " + key);
        }
        return sizes;
    }

    private static void requireExactCover(Path file, List<TensorInfo> tensors, long dataOffset, long fileBytes) {
        long end = dataOffset;
        for (TensorInfo tensor : tensors) {
            if (tensor.fileOffset() != end) {
                String problem = tensor.fileOffset() < end ? " overlaps another" : " follows a gap";
                throw damaged(file, "tensor " + tensor.name() + problem);
            }
            end = Math.addExact(end, tensor.byteSize());
        }
        requireBytes(file, fileBytes, end);
        if (fileBytes > end) {
            throw damaged(file, (fileBytes - end) + " bytes follow its last tensor");
        }
    }

    private static void requireBytes(Path file, long fileBytes, long neededBytes) {
        if (fileBytes < neededBytes) {
            throw new ModelFileException(
                    "%s is truncated: it has %s bytes but needs at least %s; delete it and download it again"
                            .formatted(file, fileBytes, neededBytes));
        }
    }
}
