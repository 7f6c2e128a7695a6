"""The local embedding model. Running this module downloads it; a run never does."""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

MODEL = "Xenova/all-MiniLM-L6-v2"
FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
MAX_TOKENS = 128
DIMENSIONS = 384


class Embedder:
    def __init__(self) -> None:
        """Raises FileNotFoundError if the model is not downloaded."""
        vocabulary, weights = (hf_hub_download(MODEL, name, local_files_only=True) for name in FILES)
        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=MAX_TOKENS)
        self.tokenizer = tokenizer.compile()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores are for the run's tests
        self.session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def __call__(self, text: str) -> NDArray[np.float32]:
        """The mean of the tokens' vectors, at length one. With one text at a time, no work goes into padding."""
        ids = np.array([self.tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self.session.run(None, inputs)[0][0].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), dtype=np.float32)


if __name__ == "__main__":
    for name in FILES:
        print(hf_hub_download(MODEL, name))
