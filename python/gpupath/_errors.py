class SafetensorsError(ValueError):
    """A checkpoint is malformed, or holds what the framework cannot. The message names the file and the tensor."""
