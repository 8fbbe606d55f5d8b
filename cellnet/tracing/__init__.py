"""Recording a function on stand-in tensors, for the transforms and to learn shapes."""
