"""A language model behind one interface, in each engine and by each way of keeping its cache."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

from engines import Array

LONGEST_TEXT = 1280


class Generator(ABC):
    length = 0

    def reset(self) -> None:
        self.length = 0

    @abstractmethod
    def logits(self, tokens: list[int]) -> Array:
        """Appends the tokens, and gives the scores of the one after them."""

    def next_token(self, tokens: list[int]) -> int:
        token = int(self.logits(tokens).argmax())
        self.length += len(tokens)
        return token

    def feed(self, tokens: list[int], names: set[str]) -> dict[str, Any]:
        total = self.length + len(tokens)
        feed = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, total), np.int64)}
        if "position_ids" in names:
            feed["position_ids"] = np.arange(self.length, total)[None]
        if "beam_idx" in names:
            feed["beam_idx"] = np.zeros(1, np.int32)
        return feed


def cache_buffers(session: Any, length: int) -> dict[str, Array]:
    pasts = [value for value in session.get_inputs() if value.name.startswith("past_key_values")]
    # The builder leaves the size of a head open.
    sizes = [value.shape[3] if isinstance(value.shape[3], int) else 64 for value in pasts]
    return {
        value.name: np.zeros((1, value.shape[1], length, size), np.float32)
        for value, size in zip(pasts, sizes, strict=True)
    }


class FedBack(Generator):
    """Each present goes back in as the past."""

    def __init__(self, session: Any) -> None:
        self.session, self.names = session, {value.name for value in session.get_inputs()}
        self.empty = self.past = cache_buffers(session, 0)
        self.outputs = ["logits", *(name.replace("past_key_values", "present") for name in self.past)]

    def reset(self) -> None:
        self.length, self.past = 0, self.empty

    def logits(self, tokens: list[int]) -> Array:
        results: list[Array] = self.session.run(self.outputs, self.feed(tokens, self.names) | self.past)
        self.past = dict(zip(self.past, results[1:], strict=True))
        return results[0][0, -1, :]


class BoundBuffer(Generator):
    def __init__(self, api: Any, session: Any) -> None:
        self.session, self.names = session, {value.name for value in session.get_inputs()}
        self.binding = session.io_binding()
        self.binding.bind_output("logits")
        for name, buffer in cache_buffers(session, LONGEST_TEXT).items():
            value = api.OrtValue.ortvalue_from_numpy(buffer)
            self.binding.bind_ortvalue_input(name, value)
            self.binding.bind_ortvalue_output(name.replace("past_key_values", "present"), value)

    def logits(self, tokens: list[int]) -> Array:
        for name, array in self.feed(tokens, self.names).items():
            self.binding.bind_cpu_input(name, array)
        self.session.run_with_iobinding(self.binding)
        return np.asarray(self.binding.get_outputs()[0].numpy()[0, -1])


class Stateful(Generator):
    def __init__(self, session: Any) -> None:
        self.session, self.names = session, {value.name for value in session.get_inputs()}

    def reset(self) -> None:
        self.length = 0
        self.session.reset_state()

    def logits(self, tokens: list[int]) -> Array:
        return np.asarray(self.session.run(None, self.feed(tokens, self.names))[0][0, -1])


class OpenVinoStateful(Generator):
    def __init__(self, api: Any, path: Path, settings: dict[str, Any]) -> None:
        model = api.Core().compile_model(path, "CPU", settings)
        self.request, self.names = model.create_infer_request(), {port.any_name for port in model.inputs}

    def reset(self) -> None:
        self.length = 0
        self.request.reset_state()

    def logits(self, tokens: list[int]) -> Array:
        results = self.request.infer(self.feed(tokens, self.names), share_inputs=True, share_outputs=True)
        return np.asarray(results[0][0, -1])


class GenAi(Generator):
    def __init__(self, folder: Path, threads: int) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime_genai

        self.api = onnxruntime_genai
        config = self.api.Config(str(folder))
        config.overlay(f'{{"model": {{"decoder": {{"session_options": {{"intra_op_num_threads": {threads}}}}}}}}}')
        self.model = self.api.Model(config)
        parameters = self.api.GeneratorParams(self.model)
        parameters.set_search_options(max_length=LONGEST_TEXT, do_sample=False)
        self.generator = self.api.Generator(self.model, parameters)

    def reset(self) -> None:
        self.length = 0
        self.generator.rewind_to(0)

    def logits(self, tokens: list[int]) -> Array:
        self.generator.append_tokens(np.array(tokens, np.int32))
        return np.asarray(self.generator.get_logits()).ravel()


class LlamaCpp(Generator):
    def __init__(self, path: Path, threads: int) -> None:
        import llama_cpp

        self.api = llama_cpp
        self.silence = llama_cpp.llama_log_callback(lambda *_: None)
        llama_cpp.llama_log_set(self.silence, None)
        llama_cpp.llama_backend_init()
        model = llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx, settings.n_threads, settings.n_threads_batch = LONGEST_TEXT, threads, threads
        self.context = llama_cpp.llama_init_from_model(model, settings)
        self.vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))

    def reset(self) -> None:
        self.length = 0
        self.api.llama_memory_clear(self.api.llama_get_memory(self.context), False)

    def logits(self, tokens: list[int]) -> Array:
        ids = (self.api.llama_token * len(tokens))(*tokens)
        if self.api.llama_decode(self.context, self.api.llama_batch_get_one(ids, len(tokens))):
            raise RuntimeError("llama.cpp failed to decode")
        return np.ctypeslib.as_array(self.api.llama_get_logits_ith(self.context, -1), (self.vocabulary,))
