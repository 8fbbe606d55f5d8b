"""What every layer uses and that knows no Tensor: argument checks, messages and files."""
