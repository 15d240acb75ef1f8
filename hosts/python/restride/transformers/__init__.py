"""The helpers for inference that libraries import from onnxruntime.transformers."""
