# Loaded by bash-completion on first use.
eval "$(gpupath completion bash)"
