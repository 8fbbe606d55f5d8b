"""Recording a function on stand-in tensors, and putting back the state that it changed."""
