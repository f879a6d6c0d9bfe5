# shellcheck shell=bash
# Installs the real engines and their model, where the tests of e2e's package "engines" look for them.

ENGINES_MODEL=HuggingFaceTB/SmolLM2-135M-Instruct
ENGINES_GGUF=$TOOLS/models/${ENGINES_MODEL#*/}-Q8_0.gguf

use_engines() { locked "install of the engines" install_engines; }

install_engines() {
  has curl || die "curl is missing (Debian: sudo apt install curl)"
  # In one folder, Ollama would load llama.cpp's ggml library in place of its own, and crash.
  install_engine llama.cpp llama-server 9222
  install_engine ollama ollama 0.24.0
  [[ -f $ENGINES_GGUF ]] || make_gguf
}

# install_engine PACKAGE PROGRAM VERSION
install_engine() {
  [[ -x $TOOLS/$1/bin/$2 ]] || from_conda_forge "$TOOLS/$1" "$1=$3=cpu*" ||
    die "could not fetch $1 from conda-forge, which needs micromamba, mamba or conda"
}

# Ollama does the conversion, since llama.cpp's converter needs PyTorch.
make_gguf() (
  say "converting $ENGINES_MODEL into $ENGINES_GGUF"
  folder=$(mktemp -d) server=
  trap '[[ -z $server ]] || kill "$server"; rm -rf "$folder"' EXIT
  cd "$folder" || exit
  for file in {config,generation_config,special_tokens_map,tokenizer,tokenizer_config}.json model.safetensors; do
    curl --fail --silent --show-error --location --retry 3 --remote-name \
      "${HF_ENDPOINT:-https://huggingface.co}/$ENGINES_MODEL/resolve/main/$file" || die "could not download $file"
  done

  ollama=(env -i "HOME=$folder/home" OLLAMA_NO_CLOUD=1)
  "${ollama[@]}" OLLAMA_HOST=127.0.0.1:0 "$TOOLS/ollama/bin/ollama" serve >ollama.log 2>&1 &
  server=$!
  await_line 'Listening on' ollama.log "$server"
  ollama+=("OLLAMA_HOST=$(sed -n 's/.*Listening on \([0-9.:]*\).*/\1/p' ollama.log)" "$TOOLS/ollama/bin/ollama")
  echo 'FROM .' >Modelfile
  quietly "${ollama[@]}" create converted || die "Ollama could not convert the model"
  converted=$("${ollama[@]}" show converted --modelfile | sed -n 's/^FROM //p')

  mkdir -p "${ENGINES_GGUF%/*}"
  # Ollama does not recognise this model's pre-tokenizer.
  quietly "$TOOLS/llama.cpp/bin/llama-quantize" --override-kv tokenizer.ggml.pre=str:smollm \
    "$converted" "$ENGINES_GGUF.new" Q8_0 || die "could not quantise the model"
  mv "$ENGINES_GGUF.new" "$ENGINES_GGUF"
)
